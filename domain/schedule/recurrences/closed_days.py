"""Applies a calendar to a pattern: what falls on a closed day is skipped, or moved."""

from collections.abc import Iterator
from typing import NamedTuple

from domain.schedule.calendar import Calendar
from domain.schedule.recurrences.day_times import DayTimes, span_bits
from domain.schedule.recurrences.pattern import Pattern
from domain.schedule.schedule import OnClosedDay, Schedule
from domain.schedule.wall_clock import (
    LAST_DAY,
    instant_of,
    last_wall_time,
    second_pass_of,
    wall_time,
)
from domain.schedule.windows import windows
from domain.times import DAY, Duration, Instant

# An occurrence that would have to move further than this is skipped.
MAX_MOVED_DAYS = 366
_DIRECTIONS: dict[OnClosedDay, int] = {"skip": 0, "previous": -1, "next": 1}
# Restarting a pattern costs about as much as passing over this many of its days.
_DAYS_WORTH_A_RESTART = 7


class OnOpenDays(NamedTuple):
    """A pattern under a calendar, with the `on_closed_day` of `schedule` applied.

    Only what lies in the windows of `schedule` is moved. `lag` is that of the `Zoned` recurrence.
    """

    pattern: Pattern[DayTimes]
    calendar: Calendar
    schedule: Schedule
    lag: Duration = 0

    def between(self, first: int, last: int) -> Iterator[tuple[int, DayTimes] | None]:
        direction = _DIRECTIONS[self.schedule.on_closed_day]
        first, last = self.calendar.open_day(first, 1), self.calendar.open_day(last, -1)
        if first > last:
            return
        # The closed days next to the span send their occurrences into it.
        if direction > 0:
            first = max(self.calendar.open_day(first - 1, -1) + 1, first - MAX_MOVED_DAYS, -1)
        elif direction < 0:
            last = min(self.calendar.open_day(last + 1, 1) - 1, last + MAX_MOVED_DAYS, LAST_DAY)
        landings = self._landings(first, last, direction)
        yield from _merged(landings) if direction else landings

    def _landings(
        self, first: int, last: int, direction: int
    ) -> Iterator[tuple[int, DayTimes] | None]:
        """Yields the times of each day of the pattern, with the open day on which they land."""
        days = self.pattern.between(first, last)
        # The open days on either side of the latest closed day.
        closed_after = reopens = first
        while (item := next(days, ())) != ():
            if not item or not (item[0] < reopens or self.calendar.is_closed(item[0])):
                yield item or None
                continue
            day, times = item
            if day >= reopens:
                reopens = self.calendar.open_day(day, 1)
                closed_after = self.calendar.open_day(day, -1) if direction < 0 else day
            landing = reopens if direction > 0 else closed_after
            if direction and abs(landing - day) <= MAX_MOVED_DAYS:
                moved = self._movable(day, times)
                yield (landing, moved) if moved.per_day else None
                continue
            yield None
            resumes = reopens - MAX_MOVED_DAYS if direction > 0 else reopens
            if resumes > last:
                return
            if resumes - day > _DAYS_WORTH_A_RESTART:
                days = self.pattern.between(resumes, last)

    def _movable(self, day: int, times: DayTimes) -> DayTimes:
        """Returns the closed day's times without those that the schedule leaves out."""
        bits = self._not_left_out(day, times) if self._leaves_out else times.bits | times.repeated
        if bits == times.bits and (not times.repeated or not times.fixed):
            return times
        return DayTimes(bits, repeated=0 if times.fixed else bits, fixed=times.fixed)

    @property
    def _leaves_out(self) -> bool:
        schedule = self.schedule
        return bool(schedule.except_dates or schedule.except_instants or schedule.starts_at)

    def _not_left_out(self, day: int, times: DayTimes) -> int:
        zone, midnight = self.schedule.timezone, day * DAY
        # The day's last times may be skipped, or come a second time.
        ends = instant_of(zone, midnight + DAY - 1), instant_of(zone, midnight + DAY) - 1
        whole_day = instant_of(zone, midnight) - 1, max(ends)
        spans = windows(self.schedule, *whole_day)
        if spans == [whole_day]:
            return times.bits | times.repeated
        first_pass = second_pass = 0
        repeated = second_pass_of(zone, day)
        for span in spans:
            after, until = (end - self.lag for end in span)
            start, end = last_wall_time(zone, after) + 1, last_wall_time(zone, until) + 1
            first_pass |= span_bits(start - midnight, end - midnight)
            if repeated:
                second_pass |= span_bits(
                    after + 1 - repeated.midnight, until + 1 - repeated.midnight
                )
        return times.bits & first_pass | times.repeated & second_pass


def landing_of(at: Instant, calendar: Calendar, schedule: Schedule) -> Instant | None:
    """Returns when a one-off for `at` runs under the calendar, or None if it is skipped."""
    day, time = divmod(wall_time(schedule.timezone, at), DAY)
    if not calendar.is_closed(day):
        return at
    direction = _DIRECTIONS[schedule.on_closed_day]
    if not direction or not windows(schedule, at - 1, at):
        return None
    landing = calendar.open_day(day, direction)
    if abs(landing - day) > MAX_MOVED_DAYS:
        return None
    return instant_of(schedule.timezone, landing * DAY + time)


def _merged(
    landings: Iterator[tuple[int, DayTimes] | None],
) -> Iterator[tuple[int, DayTimes] | None]:
    """Joins the times that land on the same day."""
    held: tuple[int, DayTimes] | None = None
    for item in landings:
        if item is None:
            yield None
        elif held and held[0] == item[0]:
            held = item[0], held[1].union(item[1])
            yield None
        else:
            yield held
            held = item
    yield held
