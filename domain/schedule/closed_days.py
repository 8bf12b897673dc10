"""Applies a calendar to a recurrence: what falls on a closed day is skipped or moved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.schedule.calendar import Calendar
from domain.schedule.recurrence import Recurrence
from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, instant_of, offset_at
from domain.schedule.windows import Window, windows
from domain.times import DAY, Duration, Instant

# The search stops after this many closed days in a row among the days that have occurrences.
_MAX_CLOSED_DAYS = 400


class OnOpenDays(NamedTuple):
    """A recurrence under a calendar, with the schedule's `on_closed_day` applied."""

    recurrence: Recurrence
    schedule: Schedule
    calendar: Calendar

    @property
    def spacing(self) -> Duration | None:
        return self.recurrence.spacing

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        return next(self._within(windows), None)

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(1 for _ in self._within(windows))

    def _within(self, windows: Sequence[Window]) -> Iterator[Instant]:
        for after, until in windows:
            while (found := self._first_after(after)) is not None and found <= until:
                yield found
                after = found

    def _first_after(self, after: Instant) -> Instant | None:
        zone, calendar = self.schedule.timezone, self.calendar
        step = {"skip": 0, "previous": -1, "next": 1}[self.schedule.on_closed_day]
        today = (after + offset_at(zone, after)) // DAY
        day = calendar.open_day(today - 1, -1) + 1 if step > 0 else today
        start, best = instant_of(zone, day * DAY) - 1, None
        for _ in range(_MAX_CLOSED_DAYS):
            if (at := self._original_after(start)) is None:
                break
            day = (at + offset_at(zone, at)) // DAY
            target = calendar.open_day(day, step or 1)
            if best is not None and instant_of(zone, target * DAY) > best:
                break
            start = instant_of(zone, (day + 1) * DAY) - 1
            if target == day:
                at = self._original_after(max(at - 1, after))
                if at is not None and at <= start:
                    best = min(at, best or at)
            elif not step:
                start = min(instant_of(zone, target * DAY) - 1, LAST_OCCURRENCE)
            elif target >= today:
                if target == today:
                    wall = after + offset_at(zone, after) + (day - target) * DAY
                    at = self._original_after(instant_of(zone, wall))
                if at is not None and at <= start:
                    at = instant_of(zone, at + offset_at(zone, at) + (target - day) * DAY)
                    best = min(at, best or at) if at > after else best
        return best

    def _original_after(self, after: Instant) -> Instant | None:
        return self.recurrence.first_in(windows(self.schedule, after, LAST_OCCURRENCE))
