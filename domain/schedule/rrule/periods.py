"""Numbers the periods of a rule, so that it can move forward by whole intervals at once."""

from datetime import MAXYEAR, date
from typing import NamedTuple, TypeAlias

from domain.schedule.rrule.rule import SHORT_PERIODS, Rule
from domain.schedule.wall_clock import DAY_SECONDS, date_of, day_of, weekday_of
from domain.times import DAY, SECOND

_MONTHS = {"MONTHLY": 1, "YEARLY": 12}


class _Seconds(NamedTuple):
    """Periods of `length` seconds. One of them starts at the second `origin`."""

    length: int
    origin: int
    interval: int

    def from_day(self, day: int) -> tuple[int, int]:
        step = self.length * self.interval
        # This is the first period that ends after the day begins.
        earliest = day * DAY_SECONDS - self.length + 1
        first = (earliest + (self.origin - earliest) % step) // DAY_SECONDS
        return first, first + max(self.length // DAY_SECONDS, 1)


class _Months(NamedTuple):
    """Periods of `length` months. One of them starts at the month `origin`, counted from year 0."""

    length: int
    origin: int
    interval: int

    def from_day(self, day: int) -> tuple[int, int]:
        earliest = _month_of(day) - self.length + 1
        first = earliest + (self.origin - earliest) % (self.length * self.interval)
        return _first_day(first), _first_day(first + self.length)


Periods: TypeAlias = _Seconds | _Months


def periods_of(rule: Rule, start: int) -> Periods:
    """Returns the periods in which the rule fires, when it starts at that wall time.

    Their `from_day` returns the first one that is not over by a day, as its first day and the day
    after its last. A period that is shorter than a day is returned as its whole day.
    """
    day = start // DAY
    if months := _MONTHS.get(rule.frequency):
        return _Months(months, _month_of(day) // months * months, rule.interval)
    if rule.frequency in ("DAILY", "WEEKLY") and rule.interval == 1 and not rule.positions:
        # The bounds of the periods make no difference here, and longer ones are quicker to list.
        return _Seconds(28 * DAY_SECONDS, 0, 1)
    if rule.frequency == "WEEKLY":
        first = day - (weekday_of(day) - rule.week_start) % 7
        return _Seconds(7 * DAY_SECONDS, first * DAY_SECONDS, rule.interval)
    length = SHORT_PERIODS.get(rule.frequency, DAY_SECONDS)
    return _Seconds(length, start // SECOND // length * length, rule.interval)


def _month_of(day: int) -> int:
    local = date_of(day)
    return local.year * 12 + local.month - 1


def _first_day(month: int) -> int:
    year, index = divmod(month, 12)
    return day_of(date(year, index + 1, 1) if year <= MAXYEAR else date.max)
