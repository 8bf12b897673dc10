"""When runs reached their targets, and what that says."""

import asyncio
import json
import statistics
import time
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

CURVES = Path(__file__).parents[2] / ".benchmarks"
_PATIENCE_SECONDS = 120


class Arrival(NamedTuple):
    tenant: str
    run_id: str
    attempt: int
    scheduled_at: int
    at: float

    @property
    def lateness(self):
        return self.at - self.scheduled_at


class Lateness(NamedTuple):
    """In ms."""

    sorted: list

    @classmethod
    def of(cls, arrivals, expected):
        """Fails if a run was early, doubled or lost."""
        values = sorted(arrival.lateness for arrival in arrivals)
        runs = len({arrival.run_id for arrival in arrivals})
        assert runs == len(values), f"{len(values) - runs} runs were doubled"
        assert runs == expected, f"{runs} runs arrived, of {expected}"
        assert values[0] >= 0, f"a run was {-values[0]:.1f} ms early"
        return cls(values)

    @classmethod
    def between(cls, arrivals, start, end, expected):
        """Of the runs that were due from `start` on and before `end`."""
        return cls.of([each for each in arrivals if start <= each.scheduled_at < end], expected)

    def at(self, percent):
        return self.sorted[min(int(len(self.sorted) * percent / 100), len(self.sorted) - 1)]

    def __str__(self):
        marks = "  ".join(f"p{percent} {self.at(percent):6.0f}" for percent in (50, 90, 99))
        return f"{len(self.sorted):8,} runs  {marks}  max {self.at(100):6.0f} ms"


async def collect(target, expected, end):
    """Waits for the `expected` runs that are due before `end`. Fails if one is doubled or lost."""
    arrivals, deadline = [], end / 1000 + _PATIENCE_SECONDS
    while len(arrivals) < expected and time.time() < deadline:
        await asyncio.sleep(1)
        # Parsing takes a core, so it is put off until all may have arrived.
        if len(arrivals) + len(target) >= expected:
            arrivals += [each for each in target.take_arrivals() if each.scheduled_at < end]
    arrivals += [each for each in target.take_arrivals() if each.scheduled_at < end]
    Lateness.of(arrivals, expected)
    return arrivals


def report(name, rounds):
    """Prints the median of the rounds' p99, and keeps that round's curve for the plot."""
    for lateness in rounds:
        print(f"  {lateness}")
    p99 = statistics.median_low(lateness.at(99) for lateness in rounds)
    median = next(lateness for lateness in rounds if lateness.at(99) == p99)
    print(f"{name}: p50 {median.at(50):.0f} ms, p99 {p99:.0f} ms (median of {len(rounds)})")
    CURVES.mkdir(exist_ok=True)
    curve = [median.at(tenth / 10) for tenth in range(1001)]
    (CURVES / f"{name}.json").write_text(json.dumps(curve))


@lru_cache(maxsize=8192)
def instant(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)
