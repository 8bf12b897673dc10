"""Steady webhooks with a retention of minutes: Postgres, the node's memory and lateness level off.

Run: python -m benchmarks.soak [--minutes 20] [--rate 1200] [--retention-minutes 2]
"""

import argparse

from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until, spread
from benchmarks.steady import every_second
from domain.times import DAY, MINUTE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--rate", type=int, default=1200)
    parser.add_argument("--retention-minutes", type=float, default=2)
    arguments = parser.parse_args()
    with fresh_system() as system:
        system.start(TICKWELL_EVENT_DAYS=arguments.retention_minutes * MINUTE / DAY)
        run(_soak(system, arguments.minutes, arguments.rate))


async def _soak(system, minutes, rate):
    first = int(now() + 10_000)
    async with Receiver() as receiver:
        last = first + minutes * MINUTE - 1
        jobs = [receiver.job(every_second(first + n * 1000 // rate, last)) for n in range(rate)]
        await system.create(spread(jobs, 100))
        usage, arrivals = system.usage(), []
        for minute in range(1, minutes + 1):
            # Read in small parts, so that the receiver never stands still for long.
            for part in range(600):
                await sleep_until(first + (minute - 1) * MINUTE + 2000 + (part + 1) * 100)
                arrivals += receiver.take_arrivals()
            end = first + minute * MINUTE
            due = [each for each in arrivals if each.scheduled_at < end]
            arrivals = [each for each in arrivals if each.scheduled_at >= end]
            ((size,),) = system.sql("SELECT pg_database_size(current_database())")
            print(
                f"minute {minute:2}: Postgres {size / 1e6:4.0f} MB, node"
                f" {usage.node_megabytes():4.0f} MB, {Lateness.of(due, rate * 60)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
