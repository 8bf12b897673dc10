"""The first minutes after a two-hour outage of 100,000 jobs, with a mix of catch-up policies.

The two hours are not waited for: the jobs are stored while the database's clock is set back.

Run: python -m benchmarks.outage [--jobs 100000]
"""

import argparse
import asyncio
from collections import Counter
from contextlib import closing

import clickhouse_connect

from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run
from domain.job.definition import Definition
from domain.job.target import HttpTarget
from domain.schedule.schedule import Schedule
from domain.times import HOUR, MINUTE, SECOND

_OUTAGE, _PERIOD, _GRACE = 2 * HOUR, 10 * MINUTE, MINUTE
_POLICIES = ("skip", "once", "once", "all")
_GROUP = 100  # jobs of one tenant, which share a schedule
_CLOCK = """
CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE PARALLEL SAFE
RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint - {}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    with fresh_system() as system:
        run(_recover(system, parser.parse_args().jobs))


async def _recover(system, jobs):
    async with Receiver() as receiver:
        system.sql(_CLOCK.format(_OUTAGE))
        system.sql("UPDATE leases SET renewed_at = now_ms(), expires_at = now_ms()")
        groups = _groups(receiver, jobs, first=int(now()) - _OUTAGE + 30 * SECOND)
        await asyncio.to_thread(store_jobs, system, groups)
        system.sql(_CLOCK.format(0))
        await asyncio.to_thread(system.start)
        ((back_at,),) = system.sql("SELECT max(ended) FROM outages")
        missed = {tenant: _missed(definition, back_at) for tenant, definition, _ in groups}
        expected = _expected(groups, missed)
        print(f"{sum(missed.values()) * _GROUP:,} occurrences were missed; expected {expected}")
        usage, memory = system.usage(), []
        while (found := await asyncio.to_thread(_history, system, back_at)) != expected:
            assert now() < back_at + 10 * MINUTE, f"history says {found}"
            memory.append(round(usage.node_megabytes()))
            await asyncio.sleep(5)
        end = now() - 5 * SECOND
        print(f"history says the same after {(now() - back_at) / 1000:.0f} s; {usage}")
        print(f"node memory every 5 s, in MB: {memory}")
        arrivals = receiver.take_arrivals()
    caught_up = [each for each in arrivals if each.scheduled_at < back_at - _GRACE]
    Lateness.of(caught_up, expected["succeeded"])
    for name, start, stop in (
        ("the first 10 s", 0, 10_000),
        ("from then on", 10_000, end - back_at),
    ):
        new = [each for each in arrivals if start <= each.scheduled_at - back_at < stop]
        print(f"new occurrences, {name}: {Lateness.of(new, len(new))}")


def _groups(receiver, jobs, first):
    target, count = HttpTarget(f"http://127.0.0.1:{receiver.port}/ok"), jobs // _GROUP
    groups = []
    for n in range(count):
        schedule = Schedule(every=_PERIOD, starts_at=first + n * _PERIOD // count)
        groups.append((f"t{n}", Definition(schedule, target, catch_up=_POLICIES[n % 4]), _GROUP))
    return groups


def _missed(definition, back_at):
    return len(range(definition.schedule.starts_at, back_at - _GRACE, _PERIOD))


def _expected(groups, missed):
    counts = Counter()
    for tenant, definition, jobs in groups:
        made_up = {"skip": 0, "once": 1, "all": missed[tenant]}[definition.catch_up]
        counts.update(succeeded=made_up * jobs, skipped=(missed[tenant] - made_up) * jobs)
    return dict(counts)


def _history(system, back_at):
    with closing(clickhouse_connect.get_client(dsn=system.services.clickhouse.url)) as client:
        return dict(
            client.query(
                "SELECT status, sum(occurrences) FROM tickwell.runs"
                f" WHERE toUnixTimestamp64Milli(scheduled_at) < {back_at - _GRACE} GROUP BY status"
            ).result_rows
        )


if __name__ == "__main__":
    main()
