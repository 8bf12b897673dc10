"""Many cron runs due in one second.

Run: python -m benchmarks.herd [KIND ...] [--jobs 50000] [--rounds 3] [--period 30]

With own-workers and the webhook kinds, a tenant has ten jobs. With slow-hosts, 50 jobs share a
host; the other webhook kinds have one host.
"""

import argparse
import asyncio

from benchmarks.rig import pgqueuer_peer
from benchmarks.rig.arrivals import Lateness, report
from benchmarks.rig.certificate import self_signed
from benchmarks.rig.fleet import Fleet, queue_job
from benchmarks.rig.own_workers import OwnWorkers
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import (
    fresh_system,
    now,
    run,
    sleep_until,
    spread,
    tenant_names,
    time_to_create,
)
from domain.times import SECOND, format_instant

FLEETS = {"50-workers": 50, "4-workers": 4}
WEBHOOKS = {
    "webhooks": "/ok",
    "tls-webhooks": "/ok",
    "slow-webhooks": "/slow",
    "slow-hosts": "/slow",
}
KINDS = ["pgqueuer", *FLEETS, "own-workers", *WEBHOOKS]

_JOBS_PER_TENANT, _JOBS_PER_HOST, _FLEET_TENANTS = 10, 50, 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--period", type=int, choices=[10, 20, 30, 60], default=30, help="seconds between herds"
    )
    arguments = parser.parse_args()
    kinds, jobs, rounds = arguments.kinds or KINDS, arguments.jobs, arguments.rounds
    if unknown := set(kinds) - set(KINDS):
        parser.error(f"{min(unknown)} is not one of {', '.join(KINDS)}")
    with fresh_system() as system:
        if "pgqueuer" in kinds:
            url = system.services.postgres.url
            report("herd-pgqueuer", run(pgqueuer_peer.herds(url, jobs, rounds)))
        certificate, key = self_signed(system.cluster.folder)
        system.start(TICKWELL_CA_FILE=certificate)
        for kind in kinds:
            if kind != "pgqueuer":
                target = _target(system, kind, jobs, (certificate, key))
                herds = _herds(system, kind, target, jobs, rounds, arguments.period * SECOND)
                report(f"herd-{kind}", run(herds))


def _target(system, kind, jobs, tls):
    if kind in FLEETS:
        return Fleet(system, FLEETS[kind])
    if kind == "own-workers":
        return OwnWorkers(system, tenant_names(_tenants(kind, jobs)))
    return Receiver(
        tls if kind == "tls-webhooks" else None,
        hosts=-(-jobs // _JOBS_PER_HOST) if kind == "slow-hosts" else 1,
        connections=jobs if WEBHOOKS[kind] == "/slow" else 1,
    )


def _tenants(kind, jobs):
    return _FLEET_TENANTS if kind in FLEETS else -(-jobs // _JOBS_PER_TENANT)


async def _herds(system, kind, target, jobs, rounds, period):
    await _delete_earlier_jobs(system)
    async with target:
        # Runs are staged half a period ahead. If the jobs exist by then, the first round is like
        # any other.
        first = (int(now()) + time_to_create(jobs) + period // 2) // SECOND * SECOND
        seconds = ",".join(map(str, range(first % period // SECOND, 60, period // SECOND)))
        schedule = {"cron": f"{seconds} * * * * *", "starts_at": format_instant(first)}
        if kind in WEBHOOKS:
            hosts = (n // _JOBS_PER_TENANT for n in range(jobs))
            definitions = [target.job(schedule, WEBHOOKS[kind], host) for host in hosts]
        else:
            definitions = [queue_job(schedule)] * jobs
        await system.create(spread(definitions, _tenants(kind, jobs)), connections=16, by=first)
        times = range(first, first + rounds * period, period)
        return [await _round(system, target, jobs, due_at, period) for due_at in times]


async def _delete_earlier_jobs(system):
    async with system.client() as client:
        await client.post("/v1/tenants/-/batch/jobs/delete", {"all": True})
    await system.read_side_caught_up()


async def _round(system, target, jobs, due_at, period):
    assert now() < due_at, "the last herd ran into this one: try a longer --period"
    await sleep_until(due_at - period // 2)
    whole = system.usage()
    await sleep_until(due_at - 200)
    usage = system.usage()
    while len(target) < jobs and now() < due_at + period - 2000:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    print(f"  core-seconds from the due time until the last arrived: {usage.in_core_seconds()}")
    # Until the outcomes are stored, history only seems to be up to date.
    while await _has_open_runs(system, due_at):
        assert now() < due_at + 2 * period, "runs of this herd are still open after two periods"
        await asyncio.sleep(0.5)
    await system.read_side_caught_up()
    print(f"  all recorded, and history under 2 s behind, after {(now() - due_at) / 1000:.1f} s")
    print(f"  core-seconds from staging until then: {whole.in_core_seconds()}")
    return Lateness.of(target.take_arrivals(), jobs)


async def _has_open_runs(system, due_at):
    query = f"SELECT FROM open_runs WHERE scheduled_at = {due_at} LIMIT 1"
    return bool(await asyncio.to_thread(system.sql, f"SELECT 1 WHERE EXISTS ({query})"))


if __name__ == "__main__":
    main()
