"""A million queue runs due in one second: how fast they are handed over, and in how much memory.

Run: python -m benchmarks.million [--jobs 1000000]
"""

import argparse
import asyncio

from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.fleet import QUEUE, Fleet
from benchmarks.rig.system import fresh_system, now, run, sleep_until
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import HOUR

_TENANTS = 1000
# The planner begins so long before a herd of hourly jobs.
_LEAD = 100_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    jobs = parser.parse_args().jobs
    with fresh_system() as system:
        system.start()
        due_at = int(now() + jobs / 14 + min(_LEAD, jobs / 5)) // 1000 * 1000
        hourly = Definition(Schedule(every=HOUR, starts_at=due_at), QueueTarget(QUEUE))
        store_jobs(system, [(f"tenant{n}", hourly, jobs // _TENANTS) for n in range(_TENANTS)])
        print(f"stored with {(due_at - now()) / 1000:.0f} s to go")
        run(_drain(system, jobs, due_at))


async def _drain(system, jobs, due_at):
    async with Fleet(system, workers=8) as fleet:
        await sleep_until(due_at - 1000)
        print(f"{system.sql('SELECT count(*) FROM open_runs')[0][0]:,} were staged in time")
        usage, memory = system.usage(), []
        while len(fleet) < jobs and now() < due_at + jobs:
            memory.append(round(usage.node_megabytes()))
            await asyncio.sleep(5)
        print(f"  {usage}")
        await fleet.all_reported()
        print(f"  all were reported after {(now() - due_at) / 1000:.0f} s")
        lateness = Lateness.of(fleet.take_arrivals(), jobs)
    print(f"  {lateness}\n  node memory every 5 s, in MB: {memory}")
    print(f"handed over at {jobs / lateness.at(100) * 1000:,.0f} a second")


if __name__ == "__main__":
    main()
