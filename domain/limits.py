"""The limits of a tenant or a throttle, and the arithmetic that enforces a rate of starts.

A claimed attempt reaches its target after a delay that varies. So a claim gives it a *permit* to
start within `PERMIT_LASTS`, and counts it as starting at the end of that time. Its process then
reports when it did start. The rate holds whether or not that report arrives.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from domain.times import DAY, SECOND, Duration, Instant

PERMIT_LASTS: Duration = 3 * SECOND

# A rate's window is this much longer than a second, since requests vary in their travel time.
_MARGIN: Duration = 30
# Claims are made in passes, so an unused allowance may build up for this long between two passes.
_BURST: Duration = 150
# Reported start times are rounded up to a multiple of this, which keeps a meter small at any rate.
_ROUNDING: Duration = 10
# This cap on the time between two starts keeps the arithmetic finite for the smallest rates.
_LONGEST_INTERVAL: Duration = 36_500 * DAY


class Starts(Struct, frozen=True, array_like=True, gc=False):
    """A group of `count` attempts that started, or will start, no later than `by`."""

    by: Instant
    count: int
    # The id of the attempts' permit, or None once their real starts have been reported.
    permit: int | None = None


class Meter(NamedTuple):
    """The stored record of recent starts under one rate limit."""

    # The earliest time of the next start, if starts are to be evenly spaced.
    next_start_at: float = 0
    # The starts that still count towards the number allowed in one window.
    recent: tuple[Starts, ...] = ()


class PermitUse(NamedTuple):
    """A process's report of when an attempt with a permit really started."""

    permit: int
    # None means that the attempt was never sent.
    started_at: Instant | None


class Rate:
    """A limit on starts a second, above zero. Its methods read a `Meter` or return a new one."""

    def __init__(self, per_second: float) -> None:
        self._interval = min(SECOND / per_second, _LONGEST_INTERVAL)
        # No period of the length `_window` may hold more than `_max_starts` starts.
        self._max_starts = math.ceil(per_second)
        self._window = max(math.ceil(self._max_starts * self._interval), SECOND + _MARGIN)

    def allowance(self, meter: Meter, now: Instant) -> int:
        """Returns how many attempts may be claimed now."""
        spread = math.floor(min(now - meter.next_start_at, _BURST) / self._interval) + 1
        counted = sum(starts.count for starts in self._counted(meter, now))
        return max(min(spread, self._max_starts - counted), 0)

    def next_start_at(self, meter: Meter, now: Instant) -> Instant:
        """Returns the soonest that the allowance can be above zero, whatever is reported."""
        counted = self._counted(meter, now)
        excess, time = sum(starts.count for starts in counted) - self._max_starts, now
        for started_at, count in sorted((_soonest(each), each.count) for each in counted):
            if excess < 0:
                break
            excess, time = excess - count, started_at + self._window
        return max(time, math.ceil(meter.next_start_at), now)

    def claimed(self, meter: Meter, count: int, permit: int, now: Instant) -> Meter:
        """Returns the meter after `count` attempts were claimed under the permit with that id."""
        return Meter(
            max(meter.next_start_at, now - _BURST) + count * self._interval,
            (*self._counted(meter, now), Starts(now + PERMIT_LASTS, count, permit)),
        )

    def reported(self, meter: Meter, uses: Iterable[PermitUse]) -> Meter:
        """Returns the meter with real starts in place of the ends of their permits.

        Each use may be reported only once.
        """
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
                counts[-(-started_at // _ROUNDING) * _ROUNDING, None] += 1
        return Meter(
            meter.next_start_at - unused * self._interval,
            tuple(Starts(by, count, permit) for (by, permit), count in counts.items() if count > 0),
        )

    def _counted(self, meter: Meter, now: Instant) -> list[Starts]:
        """Returns the starts that are recent enough to count against the rate."""
        return [starts for starts in meter.recent if starts.by + self._window > now]


def _soonest(starts: Starts) -> Instant:
    """Returns the earliest time at which these attempts can turn out to have started."""
    return starts.by if starts.permit is None else starts.by - PERMIT_LASTS


class Limits(Struct, frozen=True, array_like=True, gc=False):
    """The limits of a tenant or a throttle. None means no limit, and 0 lets no run start."""

    max_in_flight: int | None = None
    max_starts_per_second: float | None = None

    @property
    def any(self) -> bool:
        """Whether at least one limit is set."""
        return self.max_in_flight is not None or self.max_starts_per_second is not None

    @property
    def hold_every_run(self) -> bool:
        """Whether a limit is 0, so that no run may start."""
        return 0 in (self.max_in_flight, self.max_starts_per_second)

    @property
    def rate(self) -> Rate | None:
        return Rate(self.max_starts_per_second) if self.max_starts_per_second else None
