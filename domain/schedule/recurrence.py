"""The instants that each kind of schedule gives, before its bounds and exceptions.

Every range here is (after, until].
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

from domain.schedule.cron import parse_cron
from domain.schedule.wall_clock import Stretch, clock_around, stretches_of
from domain.times import DAY, SECOND, Duration, Instant

_YEAR: Duration = 365 * DAY
# The rarest date, February 29 on a given weekday, can be 40 years away. An expression that is
# silent for longer names only times that the clocks skip.
_LONGEST_SILENCE: Duration = 41 * _YEAR


class Recurrence(Protocol):
    @property
    def spacing(self) -> Duration | None: ...

    def first(self, after: Instant, until: Instant) -> Instant | None: ...

    def count_in(self, after: Instant, until: Instant) -> int: ...


class Once(NamedTuple):
    at: Instant
    spacing: None = None

    def first(self, after: Instant, until: Instant) -> Instant | None:
        return self.at if after < self.at <= until else None

    def count_in(self, after: Instant, until: Instant) -> int:
        return int(after < self.at <= until)


class FixedRate(NamedTuple):
    """A grid through `anchor`, in both directions."""

    anchor: Instant
    spacing: Duration

    def first(self, after: Instant, until: Instant) -> Instant | None:
        instant = after + self.spacing - (after - self.anchor) % self.spacing
        return instant if instant <= until else None

    def count_in(self, after: Instant, until: Instant) -> int:
        return (until - self.anchor) // self.spacing - (after - self.anchor) // self.spacing


class ZonedCron:
    """A cron expression on one zone's clocks.

    A fixed-time expression fires on the first pass of a repeated time, and once at the end of
    a gap that skipped any of its times. Any other fires whenever the clocks read a match.
    """

    def __init__(self, expression: str, zone: str) -> None:
        self._times, self._days = parse_cron(expression)
        self._zone = zone

    @property
    def spacing(self) -> Duration:
        return max(round(_YEAR / (self._days.per_year * self._times.per_day)), SECOND)

    def first(self, after: Instant, until: Instant) -> Instant | None:
        # Occurrences are whole seconds, so all who ask within one second share an answer.
        return _shared_first(self, after - after % SECOND, until)

    def count_in(self, after: Instant, until: Instant) -> int:
        return sum(self._times.count(start, end) for _, start, end in self._within(after, until))

    def fires_at_wall_time(self, wall: int) -> bool:
        day, time = divmod(wall, DAY)
        return self._times.count(time, time + 1) > 0 and day in self._days.between(day, day)

    def _find_first(self, after: Instant, until: Instant) -> Instant | None:
        if self._days.years is None:
            until = min(until, after + _LONGEST_SILENCE)
        for midnight, start, end in self._within(after, until):
            if self._times.count(start, end):
                return midnight + self._times.first_from(start)
        return None

    def _within(self, after: Instant, until: Instant) -> Iterator[tuple[Instant, int, int]]:
        """The stretches of matching days, cut down to the range."""
        if after // SECOND >= until // SECOND:
            return
        # A local day is never more than one away from the day in UTC.
        for midnight, start, end in self._stretches(after // DAY - 1, until // DAY + 1):
            start, end = max(start, after + 1 - midnight), min(end, until + 1 - midnight)
            if start < end:
                yield midnight, start, end

    def _stretches(self, first_day: int, last_day: int) -> Iterator[Stretch]:
        """The stretches of matching days, in the order in which they happen."""
        # Clocks that go back across midnight mix two days, so a stretch that begins after the
        # next day has is held back to be sorted with that day's.
        held: list[Stretch] = []
        for day in self._days.between(first_day, last_day):
            stretches = stretches_of(self._zone, day, second_pass=not self._times.fixed)
            _, before, after = clock_around(self._zone, day)
            if before == after and not held:
                yield stretches[0]
                continue
            held += stretches
            if self._times.fixed and before < after:
                held += self._end_of_gap(day)
            held.sort(key=_span)
            while held and _span(held[0])[0] < (day + 1) * DAY - max(before, after):
                yield held.pop(0)
        yield from held

    def _end_of_gap(self, day: int) -> list[Stretch]:
        """The one occurrence that stands for skipped times, if this day has the first of them."""
        at, before, after = clock_around(self._zone, day)
        if self.fires_at_wall_time(at + after):
            return []
        for skipped_day in self._days.between((at + before) // DAY, (at + after) // DAY):
            midnight = skipped_day * DAY
            start, end = max(at + before - midnight, 0), min(at + after - midnight, DAY)
            if self._times.count(start, end):
                time = self._times.first_from(start)
                return [Stretch(at - time, time, time + 1)] if skipped_day == day else []
        return []


zoned_cron = lru_cache(maxsize=16384)(ZonedCron)
_shared_first = lru_cache(maxsize=65536)(ZonedCron._find_first)


def _span(stretch: Stretch) -> tuple[Instant, Instant]:
    return stretch.midnight + stretch.start, stretch.midnight + stretch.end
