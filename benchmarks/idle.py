"""What it costs to have each tenant's own worker waiting, while none of its ten jobs is due.

Run: python -m benchmarks.idle [--tenants 5000] [--seconds 20] [--rounds 3]
"""

import argparse
import asyncio
import statistics

from benchmarks.rig.fleet import queue_job
from benchmarks.rig.own_workers import WAIT_SECONDS, OwnWorkers
from benchmarks.rig.system import fresh_system, now, run, tenant_names
from domain.times import DAY, format_instant

_SECONDS_TO_SETTLE = 12


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=5000)
    parser.add_argument("--seconds", type=int, default=WAIT_SECONDS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tenants = tenant_names(arguments.tenants)
    with fresh_system() as system:
        cores = run(_watch(system.start(), tenants, arguments.seconds, arguments.rounds))
    print(
        f"idle-{len(tenants)}-workers: {statistics.median_low(cores):.2f} cores for the node and"
        f" Postgres (median of {len(cores)})"
    )


async def _watch(system, tenants, seconds, rounds):
    job = queue_job({"cron": "@hourly", "starts_at": format_instant(int(now()) + DAY)})
    await system.create([(tenant, [job] * 10) for tenant in tenants], connections=16)
    await system.read_side_caught_up()
    cores = []
    async with OwnWorkers(system, tenants) as workers:
        await asyncio.sleep(_SECONDS_TO_SETTLE)
        for _ in range(rounds):
            usage = system.usage()
            await asyncio.sleep(seconds)
            used = usage.cores()
            cores.append(used["node"] + used[system.services.postgres.name])
            print(f"  {usage}")
        assert len(workers) == 0, "a run was early"
    return cores


if __name__ == "__main__":
    main()
