"""Caps on attempts in flight and on starts, and the record of starts that enforces a rate.

A claimed attempt reaches its target after a delay that varies. So a claim gives it a *permit* to
start within `PERMIT_LASTS`, and counts it as starting at the end of that time. Its process then
reports when it did start. The cap holds whether or not that report arrives.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from domain.times import DAY, SECOND, Duration, Instant

PERMIT_LASTS: Duration = 3 * SECOND

# Added to the second, for the varying time that a request takes to reach its target.
_MARGIN: Duration = 30
# Claims come in passes, so a rate must be allowed to build up between two of them.
_BURST: Duration = 150
# Reported times are rounded up to this, which keeps the record short at any rate.
_GRAIN: Duration = 10
# Keeps the times of the smallest rates finite.
_LONGEST_INTERVAL: Duration = 36_500 * DAY


class Starts(Struct, frozen=True, array_like=True, gc=False):
    """So many attempts that start no later than `by`."""

    by: Instant
    count: int
    # The permit of those that have not been reported. None for those that have.
    permit: int | None = None


class Meter(NamedTuple):
    """What has been used of a rate."""

    # Spreads the starts evenly.
    next_start_at: float = 0
    # Caps them.
    recent: tuple[Starts, ...] = ()


class PermitUse(NamedTuple):
    permit: int
    # None if the attempt was given back unsent.
    started_at: Instant | None


class Rate:
    """A number of starts a second, above zero."""

    def __init__(self, per_second: float) -> None:
        self._interval = min(SECOND / per_second, _LONGEST_INTERVAL)
        # No `_span` holds more than `_cap` starts.
        self._cap = math.ceil(per_second)
        self._span = max(math.ceil(self._cap * self._interval), SECOND + _MARGIN)

    def allowance(self, meter: Meter, now: Instant) -> int:
        """How many attempts may be claimed now."""
        spread = math.floor(min(now - meter.next_start_at, _BURST) / self._interval) + 1
        counted = sum(starts.count for starts in self._counted(meter, now))
        return max(min(spread, self._cap - counted), 0)

    def next_start_at(self, meter: Meter, now: Instant) -> Instant:
        """The soonest that the allowance can be above zero, whatever is reported meanwhile."""
        counted = self._counted(meter, now)
        excess, time = sum(starts.count for starts in counted) - self._cap, now
        for started_at, count in sorted((_soonest(each), each.count) for each in counted):
            if excess < 0:
                break
            excess, time = excess - count, started_at + self._span
        return max(time, math.ceil(meter.next_start_at), now)

    def claimed(self, meter: Meter, count: int, permit: int, now: Instant) -> Meter:
        return Meter(
            max(meter.next_start_at, now - _BURST) + count * self._interval,
            (*self._counted(meter, now), Starts(now + PERMIT_LASTS, count, permit)),
        )

    def reported(self, meter: Meter, uses: Iterable[PermitUse]) -> Meter:
        """Each use may be reported only once."""
        counts: Counter[tuple[Instant, int | None]] = Counter()
        for starts in meter.recent:
            counts[starts.by, starts.permit] += starts.count
        ends = {starts.permit: starts.by for starts in meter.recent}
        unused = 0
        for permit, started_at in uses:
            if (end := ends.get(permit)) is None:
                continue
            counts[end, permit] -= 1
            if started_at is None:
                unused += 1
            else:
                started_at = min(max(started_at, end - PERMIT_LASTS), end)
                counts[-(-started_at // _GRAIN) * _GRAIN, None] += 1
        return Meter(
            meter.next_start_at - unused * self._interval,
            tuple(Starts(by, count, permit) for (by, permit), count in counts.items() if count > 0),
        )

    def _counted(self, meter: Meter, now: Instant) -> list[Starts]:
        return [starts for starts in meter.recent if starts.by + self._span > now]


def _soonest(starts: Starts) -> Instant:
    return starts.by if starts.permit is None else starts.by - PERMIT_LASTS


class Limits(Struct, frozen=True, array_like=True, gc=False):
    """None is no limit, and 0 holds every run."""

    max_in_flight: int | None = None
    max_starts_per_second: float | None = None

    @property
    def any(self) -> bool:
        return self.max_in_flight is not None or self.max_starts_per_second is not None

    @property
    def hold_every_run(self) -> bool:
        return 0 in (self.max_in_flight, self.max_starts_per_second)

    @property
    def rate(self) -> Rate | None:
        return Rate(self.max_starts_per_second) if self.max_starts_per_second else None
