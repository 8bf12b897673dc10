"""Evaluates a cron expression in a time zone, including on the days when its clocks change."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from domain.schedule.cron.expression import parse_cron
from domain.schedule.wall_clock import LAST_OCCURRENCE, DayPart, clock_around, parts_of
from domain.schedule.windows import Window
from domain.times import DAY, SECOND, Duration, Instant

_YEAR: Duration = 365 * DAY
# The search stops after this many matching days in a row on which the clocks skip all the times.
# Clocks go forward once a year and the calendar repeats within 40 years, so it would never end.
_MAX_SKIPPED_DAYS = 41


class ZonedCron:
    """The recurrence of a cron expression in one zone.

    A fixed-time expression fires on the first pass of a repeated time, and once at the end of a
    gap that skipped any of its times. Any other expression fires whenever the clocks match it.
    """

    def __init__(self, expression: str, zone: str) -> None:
        self._times, self._days = parse_cron(expression)
        self._zone = zone

    @property
    def spacing(self) -> Duration:
        return max(round(_YEAR / (self._days.per_year * self._times.per_day)), SECOND)

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        if not windows:
            return None
        after, until = windows[0]
        # Occurrences are whole seconds, so calls within one second can share a cached result.
        first = _shared_first(self, after - after % SECOND)
        if first is None or first <= until:
            return first
        return self._find_first(windows[1:])

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(self._times.count(start, end) for _, start, end in self._within(windows))

    def fires_at_wall_time(self, wall: int) -> bool:
        day, time = divmod(wall, DAY)
        return self._times.count(time, time + 1) > 0 and day in self._days.between(day, day)

    def _find_first(self, windows: Sequence[Window]) -> Instant | None:
        for midnight, start, end in self._within(windows):
            if self._times.count(start, end):
                return midnight + self._times.first_from(start)
        return None

    def _within(self, windows: Sequence[Window]) -> Iterator[tuple[Instant, Duration, Duration]]:
        """Yields each overlap of a matching day's part and a window, in order."""
        if not windows:
            return
        index = 0
        # A local day is never more than one away from the day in UTC.
        first_day, last_day = windows[0][0] // DAY - 1, windows[-1][1] // DAY + 1
        for midnight, start, end in self._parts(first_day, last_day):
            while index < len(windows):
                after, until = windows[index]
                opens, closes = after + 1 - midnight, until + 1 - midnight
                if opens < end and start < closes:
                    yield midnight, max(start, opens), min(end, closes)
                if end < closes:
                    break
                index += 1

    def _parts(self, first_day: int, last_day: int) -> Iterator[DayPart]:
        """Yields the parts of days that have occurrences, in the order in which they happen."""
        # Clocks that go back across midnight interleave two days. A part that begins after the
        # next day has begun is therefore held back, and sorted with that day's parts.
        held: list[DayPart] = []
        skipped_days = 0
        for day in self._days.between(first_day, last_day):
            _, before, after = clock_around(self._zone, day)
            if before == after and not held:
                skipped_days = 0
                yield DayPart(day * DAY - before, 0, DAY)
                continue
            parts = self._near_change(day)
            skipped_days = 0 if parts else skipped_days + 1
            if skipped_days > _MAX_SKIPPED_DAYS:
                break
            held = sorted(held + parts, key=_beginning)
            while held and _beginning(held[0]) < (day + 1) * DAY - max(before, after):
                yield held.pop(0)
        yield from held

    def _near_change(self, day: int) -> list[DayPart]:
        """Returns the parts that have occurrences, for a day near a clock change."""
        fixed = self._times.fixed
        parts = parts_of(self._zone, day, second_pass=not fixed)
        # The moved occurrence is listed before the part that begins at the same instant.
        moved = self._end_of_gap(day) if fixed else []
        return moved + [part for part in parts if self._times.count(part.start, part.end)]

    def _end_of_gap(self, day: int) -> list[DayPart]:
        """Returns the occurrence that replaces skipped times, if the first is on this day."""
        at, before, after = clock_around(self._zone, day)
        if after <= before or self.fires_at_wall_time(at + after):
            return []
        for skipped_day in self._days.between((at + before) // DAY, (at + after) // DAY):
            midnight = skipped_day * DAY
            start, end = max(at + before - midnight, 0), min(at + after - midnight, DAY)
            if self._times.count(start, end):
                time = self._times.first_from(start)
                return [DayPart(at - time, time, time + 1)] if skipped_day == day else []
        return []


zoned_cron = lru_cache(maxsize=16384)(ZonedCron)


@lru_cache(maxsize=65536)
def _shared_first(cron: ZonedCron, after: Instant) -> Instant | None:
    return cron._find_first([(after, LAST_OCCURRENCE)])


def _beginning(part: DayPart) -> Instant:
    return part.midnight + part.start
