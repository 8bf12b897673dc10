"""Evaluates a pattern of wall times in a time zone, including on days when the clocks change."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

from domain.schedule.cron.expression import parse_cron
from domain.schedule.recurrences.pattern import (
    MAX_SEARCHED_DAYS,
    Pattern,
    SearchLimitReached,
    TimesOfDay,
    nth_time,
)
from domain.schedule.wall_clock import LAST_OCCURRENCE, clock_around, parts_of, second_pass_of
from domain.schedule.windows import Window
from domain.times import DAY, SECOND, Duration, Instant

# The fields of a `DayPart`, and the times that fire in it.
_Part: TypeAlias = tuple[Instant, Duration, Duration, TimesOfDay]
# A day near a clock change takes about as long to examine as this many others.
_COST_OF_A_CHANGE = 20


class Zoned:
    """The recurrence of a pattern in one zone. Each instant is `lag` after a whole second.

    Fixed times fire on the first pass of a repeated time, and once at the end of a gap that
    skipped any of them. Other times fire whenever the clocks match them.
    """

    def __init__(self, pattern: Pattern[TimesOfDay], zone: str, lag: Duration = 0) -> None:
        self._pattern, self._zone, self._lag = pattern, zone, lag

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        """Returns the earliest instant in the windows, or None if a whole search finds none."""
        try:
            for midnight, start, end, times in self._within(windows, is_limited=True):
                if end - start == DAY or times.count(start, end):
                    return midnight + times.first_from(start)
        except SearchLimitReached:
            pass
        return None

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(
            times.per_day if end - start == DAY else times.count(start, end)
            for _, start, end, times in self._within(windows, is_limited=False)
        )

    def nth_in(self, windows: Sequence[Window], nth: int, *, is_limited: bool) -> Instant | None:
        for midnight, start, end, times in self._within(windows, is_limited=is_limited):
            found = times.per_day if end - start == DAY else times.count(start, end)
            if nth <= found:
                return midnight + nth_time(times, start, end, nth)
            nth -= found
        return None

    def fires_at_wall_time(self, wall: int) -> bool:
        day, time = divmod(wall, DAY)
        days = filter(None, self._pattern.between(day, day))
        return any(times.count(time, time + 1) for _, times in days)

    def _within(self, windows: Sequence[Window], *, is_limited: bool) -> Iterator[_Part]:
        """Yields each overlap of a matching day's part and a window, in order."""
        if not windows:
            return
        index = 0
        # A local day is never more than one away from the day in UTC.
        days = self._pattern.between(windows[0][0] // DAY - 1, windows[-1][1] // DAY + 1)
        for midnight, start, end, times in self._parts(days, is_limited):
            midnight += self._lag
            while index < len(windows):
                after, until = windows[index]
                opens, closes = after + 1 - midnight, until + 1 - midnight
                if opens < end and start < closes:
                    yield midnight, max(start, opens), min(end, closes), times
                if end < closes:
                    break
                index += 1

    def _parts(
        self, days: Iterator[tuple[int, TimesOfDay] | None], is_limited: bool
    ) -> Iterator[_Part]:
        """Yields the parts of days that have occurrences, in the order in which they happen."""
        # Clocks that go back across midnight interleave two days. A part that begins after the
        # next day has begun is therefore held back, and sorted with that day's parts.
        held: list[_Part] = []
        examined = 0
        for item in days:
            examined += 1
            if examined > MAX_SEARCHED_DAYS and is_limited:
                yield from held
                raise SearchLimitReached
            if item is None:
                continue
            day, times = item
            _, before, after = clock_around(self._zone, day)
            if before == after and not held:
                yield day * DAY - before, 0, DAY, times
                continue
            examined += _COST_OF_A_CHANGE
            held = sorted(held + self._near_change(day, times), key=_beginning)
            while held and _beginning(held[0]) < (day + 1) * DAY - max(before, after):
                yield held.pop(0)
        yield from held

    def _near_change(self, day: int, times: TimesOfDay) -> list[_Part]:
        """Returns the parts that have occurrences, for a day near a clock change."""
        parts: list[_Part] = [
            (*part, times) for part in parts_of(self._zone, day, second_pass=False)
        ]
        if (repeated := second_pass_of(self._zone, day)) and (again := times.second_pass):
            parts.append((*repeated, again))
        # The moved occurrence is listed before the part that begins at the same instant.
        moved = self._end_of_gap(day, times) if times.fixed else []
        return moved + [part for part in parts if part[3].count(part[1], part[2])]

    def _end_of_gap(self, day: int, times: TimesOfDay) -> list[_Part]:
        """Returns the occurrence that replaces skipped times, if the first is on this day."""
        at, before, after = clock_around(self._zone, day)
        opens, closes = at + before - day * DAY, at + after - day * DAY
        start, end = max(opens, 0), min(closes, DAY)
        if start >= end or not times.count(start, end) or self.fires_at_wall_time(at + after):
            return []
        if opens < 0:
            for _, earlier in filter(None, self._pattern.between(day - 1, day - 1)):
                if earlier.count(DAY + opens, DAY):
                    return []
        time = times.first_from(start)
        return [(at - time, time, time + 1, times)]


class ZonedCron(Zoned):
    """The recurrence of a cron expression. The many jobs that have it share its results."""

    def __init__(self, expression: str, zone: str) -> None:
        super().__init__(parse_cron(expression), zone)

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        if not windows:
            return None
        after, until = windows[0]
        # Occurrences are whole seconds, so calls within one second can share a cached result.
        first = _shared_first(self, after - after % SECOND)
        if first is None or first <= until:
            return first
        return super().first_in(windows[1:])


zoned_cron = lru_cache(maxsize=16384)(ZonedCron)


@lru_cache(maxsize=65536)
def _shared_first(cron: ZonedCron, after: Instant) -> Instant | None:
    return Zoned.first_in(cron, [(after, LAST_OCCURRENCE)])


def _beginning(part: _Part) -> Instant:
    return part[0] + part[1]
