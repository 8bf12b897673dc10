"""Lists a fixed rate a day at a time, so that a calendar can be applied to it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from domain.schedule.recurrences.day_times import WHOLE_DAY, DayTimes, periodic_bits, span_bits
from domain.schedule.recurrences.pattern import extra_cost
from domain.schedule.wall_clock import (
    DayPart,
    clock_around,
    instant_of,
    parts_of,
    second_pass_of,
    wall_time,
)
from domain.times import DAY, SECOND, Duration, Instant


class FixedRateDays(NamedTuple):
    """The pattern of a fixed rate in a zone. `anchor` and `interval` are whole seconds."""

    anchor: Instant
    interval: Duration
    zone: str

    def between(self, first: int, last: int) -> Iterator[tuple[int, DayTimes] | None]:
        # Each day costs a look-up in the zone, even if a calendar then closes it.
        day, cost = first, (None, *extra_cost(self.interval))
        while day <= last:
            if self.interval > DAY:
                start = instant_of(self.zone, day * DAY)
                day = max(day, wall_time(self.zone, start + self._wait(start)) // DAY)
                if day > last:
                    return
            times = self._times(day)
            yield (day, times) if times.per_day or times.repeated else None
            yield from cost
            day += 1

    def _times(self, day: int) -> DayTimes:
        _, before, after = clock_around(self.zone, day)
        if before == after:
            return _ticks(self.interval, self._wait(day * DAY - before))
        parts = parts_of(self.zone, day, second_pass=False)
        repeated = second_pass_of(self.zone, day)
        return DayTimes(
            sum(map(self._bits, parts)), repeated=self._bits(repeated) if repeated else 0
        )

    def _bits(self, part: DayPart) -> int:
        ticks = _ticks(self.interval, self._wait(part.midnight))
        return ticks.bits & span_bits(part.start, part.end)

    def _wait(self, instant: Instant) -> Duration:
        """Returns how long it is from the instant to the first occurrence at or after it."""
        return (self.anchor - instant) % self.interval


@lru_cache(maxsize=256)
def _ticks(interval: Duration, first: Duration) -> DayTimes:
    """Returns the times of day that lie a whole number of intervals after `first`."""
    if first >= DAY:
        return DayTimes(0)
    return DayTimes((periodic_bits(interval // SECOND, 1) << first // SECOND) & WHOLE_DAY)
