"""Runs that keep coming: webhooks spread evenly over each second, or queue runs at full speed.

Run: python -m benchmarks.steady webhooks [--rate 1200] [--seconds 20]
     python -m benchmarks.steady queue [--rate 5000] [--seconds 90] [--write-side-only]
"""

import argparse
import asyncio
from contextlib import AsyncExitStack

from benchmarks.rig.arrivals import Lateness, report
from benchmarks.rig.fleet import Fleet, queue_job
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import WRITE_SIDE, fresh_system, now, run, sleep_until, spread
from domain.times import format_instant

_WARM_UP = 5000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["webhooks", "queue"])
    parser.add_argument("--rate", type=int)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write-side-only", action="store_true")
    arguments = parser.parse_args()
    rate, seconds = (1200, 20) if arguments.kind == "webhooks" else (5000, 90)
    rate, seconds = arguments.rate or rate, arguments.seconds or seconds
    with fresh_system() as system:
        system.start(WRITE_SIDE if arguments.write_side_only else None)
        reads = not arguments.write_side_only
        rounds = run(steady(system, arguments.kind, rate, seconds, arguments.rounds, reads=reads))
        report(f"steady-{arguments.kind}-{rate}", rounds)


async def steady(system, kind, rate, seconds, rounds, *, reads=True):
    """Each of `rate` jobs runs every second, at its own millisecond of it."""
    first = int(now() + 10_000 + rate / 4)
    start = first + _WARM_UP
    end = start + rounds * seconds * 1000
    async with AsyncExitStack() as stack:
        target = Fleet(system, workers=8) if kind == "queue" else Receiver()
        await stack.enter_async_context(target)
        make = queue_job if kind == "queue" else target.job
        jobs = [make(every_second(first + n * 1000 // rate, end - 1)) for n in range(rate)]
        await system.create(spread(jobs, 100), connections=4)
        await sleep_until(start)
        usage, lags = system.usage(), []
        while now() < end:
            lags += [await system.read_lag()] if reads else []
            await asyncio.sleep(0.5)
        print(f"  {usage}")
        if lags:
            print(f"  history's lag: p99 {sorted(lags)[len(lags) * 99 // 100]:.2f} s")
        while len(target) < rate * (end - first) // 1000 and now() < end + 60_000:  # noqa: ASYNC110
            await asyncio.sleep(0.25)
        if kind == "queue":
            await target.reports.join()
        print(f"  the last run was done {(now() - end) / 1000:.1f} s after the end")
        arrivals = target.take_arrivals()
    windows = [[] for _ in range(rounds)]
    for arrival in arrivals:
        if arrival.scheduled_at >= start:
            windows[(arrival.scheduled_at - start) // (seconds * 1000)].append(arrival)
    return [Lateness.of(window, rate * seconds) for window in windows]


def every_second(first, last):
    return {"every_seconds": 1, "starts_at": format_instant(first), "ends_at": format_instant(last)}


if __name__ == "__main__":
    main()
