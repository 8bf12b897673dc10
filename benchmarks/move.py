"""How late a tenant's runs are while it moves to another cell, and those of one that stays.

Run: python -m benchmarks.move [--stored 100000] [--rate 500]
"""

import argparse
import asyncio

from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until
from benchmarks.steady import every_second
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR
from tests.support.command import tickwell

_TENANTS = ("mover", "stayer")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=100_000, help="the mover's idle jobs")
    parser.add_argument("--rate", type=int, default=500, help="each tenant's webhooks a second")
    arguments = parser.parse_args()
    with fresh_system() as system:
        system.sql("CREATE DATABASE east")
        system.cluster.env["TICKWELL_CELLS"] = f"east={system.services.postgres.url_of('east')}"
        system.cluster.migrate()
        for tenant in _TENANTS:
            _tenants(system, "place", tenant, "main")
        idle = Definition(Schedule(every=DAY), QueueTarget("later"))
        store_jobs(system, [("mover", idle, arguments.stored)])
        run(_watch(system.start(), arguments.rate))


async def _watch(system, rate):
    await system.read_side_caught_up()
    first, windows = int(now() + 3000), []
    async with Receiver() as receiver:
        schedules = [every_second(first + n * 1000 // rate, first + HOUR) for n in range(rate)]
        await system.create([(name, [*map(receiver.job, schedules)]) for name in _TENANTS])
        await sleep_until(first + 10_000)
        for cell in ("east", "main", "east"):
            began = int(now())
            await asyncio.to_thread(_tenants, system, "move", "mover", cell)
            windows.append((began, int(now() - began) // 1000 + 2))
            await asyncio.sleep(5)
        arrivals = receiver.take_arrivals()
    for began, seconds in windows:
        print(f"a move of under {seconds - 1} s:")
        within = [each for each in arrivals if 0 <= each.scheduled_at - began < seconds * 1000]
        for tenant in _TENANTS:
            own = [each for each in within if each.tenant == tenant]
            print(f"  {tenant:7}{Lateness.of(own, rate * seconds)}")


def _tenants(system, *arguments):
    result = tickwell("tenants", *arguments, env=system.cluster.env)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    main()
