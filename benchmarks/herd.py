"""Many cron runs due in one second.

Run: python -m benchmarks.herd [KIND ...] [--jobs 50000] [--rounds 3]
"""

import argparse
import asyncio
from contextlib import AsyncExitStack

from benchmarks.rig import pgqueuer_peer
from benchmarks.rig.arrivals import Lateness, report
from benchmarks.rig.certificate import serving_tls
from benchmarks.rig.fleet import Fleet, queue_job
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until, spread

KINDS = ("pgqueuer", "50-workers", "4-workers", "webhooks", "tls-webhooks", "slow-webhooks")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with fresh_system() as system:
        tls, trusted = serving_tls(system.cluster.folder)
        for kind in arguments.kinds or KINDS:
            if kind == "pgqueuer":
                url = system.services.postgres.url
                rounds = run(pgqueuer_peer.herds(url, arguments.jobs, arguments.rounds))
            else:
                system.node or system.start(TICKWELL_CA_FILE=trusted)
                rounds = run(herds(system, kind, arguments.jobs, arguments.rounds, tls))
            report(f"herd-{kind}", rounds)


async def herds(system, kind, jobs, rounds, tls):
    period = 30_000
    schedule = {"cron": f"*/{period // 1000} * * * * *"}
    async with AsyncExitStack() as stack:
        if kind.endswith("workers"):
            target = Fleet(system, workers=int(kind.split("-")[0]))
            job, tenants = queue_job(schedule), 500
        else:
            target = await stack.enter_async_context(Receiver(tls if "tls" in kind else None))
            job, tenants = target.job(schedule, "/slow" if "slow" in kind else "/ok"), 5000
        await system.create(spread([job] * jobs, tenants), connections=16, paused=True)
        if isinstance(target, Fleet):
            await stack.enter_async_context(target)
        # Just after an occurrence, so that the first round is like any other.
        first = (int(now()) // period + 2) * period
        await sleep_until(first - period)
        await _on_all(system, "resume")
        times = [first + n * period for n in range(rounds)]
        results = [await _round(system, target, jobs, due_at) for due_at in times]
        await _on_all(system, "delete")
    return results


async def _round(system, target, jobs, due_at):
    await sleep_until(due_at)
    while len(target) < jobs and now() < due_at + 25_000:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    await sleep_until(due_at + 2500)
    await system.read_side_caught_up()
    print(f"  history was less than 2 s behind again after {(now() - due_at) / 1000:.1f} s")
    return Lateness.of(target.take_arrivals(), jobs)


async def _on_all(system, action):
    async with system.client() as client:
        await client.post(f"/v1/tenants/-/batch/jobs/{action}", {"all": True})


if __name__ == "__main__":
    main()
