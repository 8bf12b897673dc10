"""The whole hour: steady runs and reads of history, then a herd of hourly jobs on top.

Run: python -m benchmarks.hour [--rate 1200] [--tenants 4000] [--herd 50000] [--rounds 3]

Half of the tenants have webhooks (p50 2 s, p99 5 minutes, 3 % failing; two tenants to a host), and
half have a worker of their own that takes 2 s. Each has ten steady jobs. A round is a calm stretch,
in which the herd is staged, and the 10 s on each side of the herd. Only first attempts are timed.
"""

import argparse
import asyncio
import random
from collections import defaultdict

from benchmarks.rig.arrivals import Lateness, collect, report
from benchmarks.rig.cadence import Cadence
from benchmarks.rig.fleet import queue_job
from benchmarks.rig.own_workers import OwnWorkers
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until, tenant_names, time_to_create
from domain.times import SECOND, format_instant

_WARM_UP = _AROUND = 10 * SECOND
_STEADY_JOBS_PER_TENANT = 10
# One of each every second, for a tenant chosen at random.
_READS = ["runs", "runs?status=failed", "jobs", "upcoming", "stats", "queues"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1200)
    parser.add_argument("--tenants", type=int, default=4000)
    parser.add_argument("--herd", type=int, default=50_000)
    parser.add_argument("--calm-seconds", type=int, default=100, help="from 90 on, with staging")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with fresh_system() as system:
        results = run(_hour(system.start(), **vars(arguments)))
    for name, rounds in results.items():
        report(f"hour-{name}", rounds)


async def _hour(system, rate, tenants, herd, calm_seconds, rounds):
    names, half, calm = tenant_names(tenants // 2 * 2), tenants // 2, calm_seconds * SECOND
    callers, owners = names[:half], names[half:]
    # A call stays open for 20 s on average.
    receiver = Receiver(hosts=-(-half // 2), connections=herd + rate * 20)
    async with receiver, OwnWorkers(system, owners) as workers:
        jobs = tenants * _STEADY_JOBS_PER_TENANT + herd * rounds
        first = (int(now()) + time_to_create(jobs) + 15 * SECOND) // SECOND * SECOND
        cadence = Cadence(first, rate // 2, half * _STEADY_JOBS_PER_TENANT)
        length = calm + 2 * _AROUND
        herds = [first + _WARM_UP + calm + _AROUND + n * length for n in range(rounds)]
        schedules = cadence.schedules(shuffled=True)
        schedules += [_hourly(due_at) for due_at in herds for _ in range(herd // 2)]
        webhooks = [
            (tenant, [receiver.job(each, "/varied", n) for each in schedules[n::half]])
            for n, tenant in enumerate(callers)
        ]
        queued = [
            (tenant, [queue_job(each) for each in schedules[n::half]])
            for n, tenant in enumerate(owners)
        ]
        await system.create(webhooks + queued, connections=16, by=first)
        await sleep_until(first + _WARM_UP)
        end = herds[-1] + _AROUND
        await asyncio.gather(_read(system, names, end), _watch(system, herds))
        expected = cadence.runs_between(first, end) + herd // 2 * rounds
        arrivals = {
            "webhooks": await collect(receiver, expected, end),
            "workers": await collect(workers, expected, end),
        }
        await workers.all_reported()
        print(f"  {receiver.others['retried']:,} retries of webhooks arrived")
    return _lateness(arrivals, cadence, herds, herd // 2, calm)


def _hourly(due_at):
    minutes, second = divmod(due_at // SECOND, 60)
    return {"cron": f"{second} {minutes % 60} * * * *", "starts_at": format_instant(due_at)}


async def _watch(system, herds):
    for due_at in herds:
        for name, until in (("calm", due_at - _AROUND), ("around the herd", due_at + _AROUND)):
            usage = system.usage()
            await sleep_until(until)
            print(f"  {name}, {usage}")


async def _read(system, tenants, end):
    async def timed(path):
        began = now()
        async with system.client() as client:
            await client.get(f"/v1/tenants/{random.choice(tenants)}/{path}")
        return now() - began

    reads, start = [], now()
    while (at := start + len(reads) * SECOND / len(_READS)) < end:
        await sleep_until(at)
        reads.append(asyncio.create_task(timed(_READS[len(reads) % len(_READS)])))
    times = sorted(await asyncio.gather(*reads))
    p50, p99 = times[len(times) // 2], times[len(times) * 99 // 100]
    print(f"  {len(times):,} reads: p50 {p50:.0f} ms, p99 {p99:.0f} ms")


def _lateness(arrivals_by_target, cadence, herds, herd, calm):
    """A steady run that is due in the herd's own millisecond counts as one of the herd."""
    results = defaultdict(list)
    for due_at in herds:
        before, after = due_at - _AROUND, due_at + _AROUND
        in_calm = cadence.runs_between(before - calm, before)
        in_step = cadence.runs_between(due_at, due_at + 1)
        around = cadence.runs_between(before, after) - in_step
        for target, arrivals in arrivals_by_target.items():
            steady = [each for each in arrivals if each.scheduled_at != due_at]
            for name, lateness in {
                "calm": Lateness.between(steady, before - calm, before, in_calm),
                "herd": Lateness.between(arrivals, due_at, due_at + 1, herd + in_step),
                "around-the-herd": Lateness.between(steady, before, after, around),
            }.items():
                results[f"{name}-{target}"].append(lateness)
    return results


if __name__ == "__main__":
    main()
