"""Runs that keep coming, spread evenly over time.

Run: python -m benchmarks.steady KIND [--rate N] [--seconds N] [--rounds 3]

  webhooks     1,200 a second to a target that answers at once; --pgqueuer compares
  snapshot     the same, while a snapshot is held for five windows of a minute in each round
  queue        5,000 a second to one fleet of 8 workers
  own-workers  600 a second of 2,000 tenants, each with ten jobs and a worker that takes 2 s
  ten-tenants  10,000 a second of ten tenants with two workers each, on the write side only
"""

import argparse
import asyncio
import statistics
from contextlib import nullcontext

from benchmarks.rig import pgqueuer_peer
from benchmarks.rig.arrivals import Lateness, collect, report
from benchmarks.rig.cadence import Cadence
from benchmarks.rig.fleet import Fleet, queue_job
from benchmarks.rig.own_workers import OwnWorkers
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import (
    WRITE_SIDE,
    fresh_system,
    now,
    run,
    sleep_until,
    spread,
    tenant_names,
    time_to_create,
)
from domain.times import SECOND, format_instant

# The rate, the seconds of a window, and the tenants.
_DEFAULTS = {
    "webhooks": (1200, 20, 100),
    "snapshot": (1200, 60, 100),
    "queue": (5000, 90, 100),
    "own-workers": (600, 20, 2000),
    "ten-tenants": (10_000, 90, 10),
}
_WARM_UP = 5000
_SNAPSHOT_WINDOWS = 5


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=_DEFAULTS)
    parser.add_argument("--rate", type=int)
    parser.add_argument("--seconds", type=int, help="of each window")
    parser.add_argument("--tenants", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write-side-only", action="store_true")
    parser.add_argument("--pgqueuer", action="store_true", help="first the same rate in PgQueuer")
    arguments = parser.parse_args()
    kind, rounds = arguments.kind, arguments.rounds
    given = (arguments.rate, arguments.seconds, arguments.tenants)
    rate, seconds, tenants = (a or b for a, b in zip(given, _DEFAULTS[kind], strict=True))
    reads = not (arguments.write_side_only or kind == "ten-tenants")
    with fresh_system() as system:
        if arguments.pgqueuer:
            windows = run(pgqueuer_peer.steady(system, rate, seconds, rounds))
            report(f"steady-pgqueuer-{rate}", windows)
        system.start(None if reads else WRITE_SIDE)

        def measure(windows):
            return run(steady(system, kind, rate, seconds, windows, tenants=tenants, reads=reads))

        if kind == "snapshot":
            worst = [_worst_window(measure(_SNAPSHOT_WINDOWS), seconds) for _ in range(rounds)]
            report(f"steady-snapshot-{rate}-worst-window", worst)
        else:
            report(f"steady-{kind}-{rate}", measure(rounds))


def _worst_window(windows, seconds):
    for number, lateness in enumerate(windows, 1):
        print(f"  snapshot up to {number * seconds:3} s old: {lateness}")
    return max(windows, key=lambda lateness: lateness.at(99))


async def steady(system, kind, rate, seconds, windows, *, tenants=100, reads=True):
    """The lateness in each of `windows` consecutive windows."""
    async with _target(system, kind, tenants) as target:
        sparse = kind == "own-workers"
        jobs = tenants * 10 if sparse else rate
        cadence = Cadence(int(now()) + 5000 + time_to_create(jobs), rate, jobs)
        start = cadence.first + _WARM_UP
        end = start + windows * seconds * SECOND
        # A job's last run also completes the job. With a long period, most runs would be such.
        schedules = cadence.schedules(None if sparse else end - 1, shuffled=sparse)
        make = target.job if isinstance(target, Receiver) else queue_job
        definitions = [make(schedule) for schedule in schedules]
        await system.create(spread(definitions, tenants), connections=16, by=cadence.first)
        await sleep_until(start)
        with system.snapshot_held() if kind == "snapshot" else nullcontext():
            await _watch(system, end, reads)
            arrivals = await collect(target, cadence.runs_between(cadence.first, end), end)
        if not isinstance(target, Receiver):
            await target.all_reported()
    print(
        f"  the last run arrived {(max(a.at for a in arrivals) - end) / 1000:.1f} s after the end"
    )
    edges = [(at, at + seconds * SECOND) for at in range(start, end, seconds * SECOND)]
    rates = [sum(low <= each.at < high for each in arrivals) / seconds for low, high in edges]
    each_rate = ", ".join(f"{achieved:,.0f}" for achieved in rates)
    print(f"  achieved {statistics.median_low(rates):,.0f} runs a second (median of {each_rate})")
    return [Lateness.between(arrivals, *edge, cadence.runs_between(*edge)) for edge in edges]


def _target(system, kind, tenants):
    if kind == "queue":
        return Fleet(system, workers=8)
    if kind == "own-workers":
        return OwnWorkers(system, tenant_names(tenants))
    if kind == "ten-tenants":
        return OwnWorkers(system, tenant_names(tenants) * 2, max_runs=1000, work_seconds=0)
    return Receiver()


async def _watch(system, end, reads):
    usage, lags = system.usage(), []
    while now() < end:
        lags += [await system.read_lag()] if reads else []
        await asyncio.sleep(0.5)
    print(f"  {usage}")
    if lags:
        print(f"  history's lag: p99 {sorted(lags)[len(lags) * 99 // 100]:.2f} s")


def every_second(first, last):
    return {"every_seconds": 1, "starts_at": format_instant(first), "ends_at": format_instant(last)}


if __name__ == "__main__":
    main()
