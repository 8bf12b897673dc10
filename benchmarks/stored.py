"""Whether the number of stored jobs matters: to steady webhooks, and to an idle node.

Run: python -m benchmarks.stored [--jobs 500000 5000000]
"""

import argparse
import time

from benchmarks.rig.arrivals import report
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.system import fresh_system, run
from benchmarks.steady import steady
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import DAY

_TENANTS = 20_000
_SECONDS_TO_SLOW_DOWN, _IDLE_SECONDS = 12, 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--seconds", type=int, default=20)
    arguments = parser.parse_args()
    sleeper = Definition(Schedule(every=DAY, jitter=DAY), QueueTarget("later"))
    stored = 0
    with fresh_system() as system:
        for jobs in arguments.jobs:
            each = (jobs - stored) // _TENANTS
            store_jobs(system, [(f"tenant{n}", sleeper, each) for n in range(_TENANTS)])
            stored = jobs
            system.start()
            run(system.read_side_caught_up())
            system.sql("VACUUM ANALYZE")
            system.sql("CHECKPOINT")
            size = system.sql("SELECT pg_database_size(current_database())")[0][0]
            print(f"{jobs:,} jobs: {size / jobs:.0f} bytes each in Postgres")
            _idle(system)
            report(f"stored-{jobs}", run(steady(system, "webhooks", 1200, arguments.seconds, 3)))
            system.node.stop()


def _idle(system):
    time.sleep(_SECONDS_TO_SLOW_DOWN)
    usage = system.usage()
    time.sleep(_IDLE_SECONDS)
    print(f"  idle, {usage}")


if __name__ == "__main__":
    main()
