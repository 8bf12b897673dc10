"""Builds the recurrence of a schedule, from its kind and its calendar."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from domain.schedule.calendar import Calendar
from domain.schedule.cron.expression import parse_cron
from domain.schedule.recurrences.closed_days import OnOpenDays, landing_of
from domain.schedule.recurrences.day_times import DayTimes, clock_bits
from domain.schedule.recurrences.fixed_rate_days import FixedRateDays
from domain.schedule.recurrences.pattern import Pattern
from domain.schedule.recurrences.recurrence import FixedRate, Once, Recurrence
from domain.schedule.recurrences.zoned import Zoned, zoned_cron
from domain.schedule.rrule.expansion import expansion_of
from domain.schedule.schedule import Schedule
from domain.times import SECOND, Duration, Instant


def recurrence_of(schedule: Schedule, set_at: Instant, calendar: Calendar | None) -> Recurrence:
    """Returns the schedule's instants, before its bounds, exceptions and `count` are applied."""
    if schedule.calendar is not None:
        if calendar is None:
            raise LookupError(f"the calendar '{schedule.calendar}' was not loaded")
        return _under_calendar(schedule, set_at, calendar)
    if schedule.cron is not None:
        return zoned_cron(schedule.cron, schedule.timezone)
    if schedule.rrule is not None:
        return Zoned(expansion_of(schedule), schedule.timezone)
    if schedule.every is not None:
        return FixedRate(_anchor(schedule, set_at), schedule.every)
    return Once(_only_time(schedule, set_at))


@lru_cache(maxsize=1024)
def spacing_of(schedule: Schedule) -> Duration | None:
    """Returns the average gap between the instants of the schedule's kind. A one-off has none."""
    if schedule.cron is not None:
        return parse_cron(schedule.cron).spacing
    if schedule.rrule is not None:
        return expansion_of(schedule).spacing
    return schedule.every


def _under_calendar(schedule: Schedule, set_at: Instant, calendar: Calendar) -> Recurrence:
    # The bounds apply to where an occurrence lands, and not to where it was moved from.
    movable = replace(schedule, starts_at=None, ends_at=None)
    pattern: Pattern[DayTimes]
    lag = 0
    if schedule.cron is not None:
        pattern = _cron_days(schedule.cron)
    elif schedule.rrule is not None:
        pattern = expansion_of(schedule)
    elif schedule.every is not None:
        anchor = _anchor(schedule, set_at)
        lag = anchor % SECOND
        pattern = FixedRateDays(anchor - lag, schedule.every, schedule.timezone)
        # A fixed rate extends back from its first run, but nothing from there may be moved past it.
        movable = replace(movable, starts_at=anchor + (schedule.starts_at is None))
    else:
        return Once(landing_of(_only_time(schedule, set_at), calendar, movable))
    return Zoned(OnOpenDays(pattern, calendar, movable, lag), schedule.timezone, lag)


def _anchor(schedule: Schedule, set_at: Instant) -> Instant:
    return set_at if schedule.starts_at is None else schedule.starts_at


def _only_time(schedule: Schedule, set_at: Instant) -> Instant:
    return set_at + (schedule.delay or 0) if schedule.at is None else schedule.at


class _CronDays:
    """The pattern of a cron expression, with its times in the form that can be moved."""

    def __init__(self, expression: str) -> None:
        times, self._days = parse_cron(expression)
        bits = clock_bits(times.hours, times.minutes, times.seconds)
        self._times = DayTimes(bits, repeated=0 if times.fixed else bits, fixed=times.fixed)

    def between(self, first: int, last: int) -> Iterator[tuple[int, DayTimes]]:
        return ((day, self._times) for day in self._days.between(first, last))


_cron_days = lru_cache(maxsize=1024)(_CronDays)
