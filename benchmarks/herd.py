"""Many cron runs due in one second.

Run: python -m benchmarks.herd [KIND ...] [--jobs 50000] [--rounds 3]
"""

import argparse
import asyncio
from contextlib import asynccontextmanager

from benchmarks.rig import pgqueuer_peer
from benchmarks.rig.arrivals import Lateness, report
from benchmarks.rig.certificate import serving_tls
from benchmarks.rig.fleet import Fleet, queue_job
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until, spread

WORKERS = {"50-workers": 50, "4-workers": 4}
WEBHOOKS = {"webhooks": "/ok", "tls-webhooks": "/ok", "slow-webhooks": "/slow"}
KINDS = ["pgqueuer", *WORKERS, *WEBHOOKS]

_PERIOD = 30_000
_SCHEDULE = {"cron": "*/30 * * * * *"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    kinds, jobs, rounds = arguments.kinds or KINDS, arguments.jobs, arguments.rounds
    if unknown := set(kinds) - set(KINDS):
        parser.error(f"{min(unknown)} is not one of {', '.join(KINDS)}")
    with fresh_system() as system:
        if "pgqueuer" in kinds:
            url = system.services.postgres.url
            report("herd-pgqueuer", run(pgqueuer_peer.herds(url, jobs, rounds)))
        tls, trusted = serving_tls(system.cluster.folder)
        system.start(TICKWELL_CA_FILE=trusted)
        if fleets := [kind for kind in kinds if kind in WORKERS]:
            run(_queue_herds(system, fleets, jobs, rounds))
        if hooks := [kind for kind in kinds if kind in WEBHOOKS]:
            run(_webhook_herds(system, hooks, jobs, rounds, tls))


async def _queue_herds(system, kinds, jobs, rounds):
    async with _going(system, spread([queue_job(_SCHEDULE)] * jobs, 500)):
        for kind in kinds:
            async with Fleet(system, WORKERS[kind]) as fleet:
                report(f"herd-{kind}", [await _round(system, fleet, jobs) for _ in range(rounds)])
                await fleet.reports.join()


async def _webhook_herds(system, kinds, jobs, rounds, tls):
    for kind in kinds:
        async with Receiver(tls if "tls" in kind else None) as receiver:
            job = receiver.job(_SCHEDULE, WEBHOOKS[kind])
            async with _going(system, spread([job] * jobs, 5000)):
                herds = [await _round(system, receiver, jobs) for _ in range(rounds)]
                report(f"herd-{kind}", herds)


@asynccontextmanager
async def _going(system, jobs_by_tenant):
    """All start at once and just after an occurrence, so that the first round is like any other."""
    await system.create(jobs_by_tenant, connections=16, paused=True)
    await sleep_until(_next_occurrence())
    await _change_all(system, "resume")
    yield
    await _change_all(system, "delete")


async def _change_all(system, action):
    async with system.client() as client:
        await client.post(f"/v1/tenants/-/batch/jobs/{action}", {"all": True})


async def _round(system, target, jobs):
    await sleep_until((due_at := _next_occurrence()) - 200)
    usage = system.usage()
    while len(target) < jobs and now() < due_at + _PERIOD - 2000:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    used = ", ".join(f"{name} {seconds:.2f}" for name, seconds in usage.core_seconds().items())
    # Until the outcomes are stored, history only seems to be up to date.
    while await _has_open_runs(system, due_at):  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    await system.read_side_caught_up()
    print(f"  core-seconds until the last arrived: {used}")
    print(f"  all recorded, and history under 2 s behind, after {(now() - due_at) / 1000:.1f} s")
    return Lateness.of(target.take_arrivals(), jobs)


async def _has_open_runs(system, due_at):
    query = f"SELECT FROM open_runs WHERE scheduled_at = {due_at} LIMIT 1"
    return bool(await asyncio.to_thread(system.sql, f"SELECT 1 WHERE EXISTS ({query})"))


def _next_occurrence():
    return (int(now()) // _PERIOD + 1) * _PERIOD


if __name__ == "__main__":
    main()
