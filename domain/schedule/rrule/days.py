"""The days that a rule's BY parts allow, as python-dateutil expands them."""

from bisect import bisect_left
from calendar import isleap
from datetime import MAXYEAR, date, datetime
from functools import lru_cache

from dateutil import rrule

from domain.schedule.rrule.rule import Rule
from domain.schedule.wall_clock import date_of, day_of


class AllowedDays:
    """The days that match the rule's BYMONTH, BYWEEKNO, BYYEARDAY, BYMONTHDAY and BYDAY.

    dateutil walks from a rule's start, and searches until the year 9999 for a date that never
    comes. So it is only ever given one year, and each kind of year only once.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._by_kind_of_year: dict[tuple[int, bool, bool], tuple[int, ...]] = {}

    def in_year_of(self, day: int) -> tuple[int, int, tuple[int, ...]]:
        """Returns the first day of its year and of the next, and its allowed days, from 0."""
        new_year = date_of(day).replace(month=1, day=1)
        year = new_year.year
        # The number of a year's first week also depends on the length of the year before.
        kind = (new_year.weekday(), isleap(year), bool(self._rule.weeks) and isleap(year - 1))
        if kind not in self._by_kind_of_year:
            self._by_kind_of_year[kind] = self._expand(year)
        first = day_of(new_year)
        return first, first + 365 + kind[1], self._by_kind_of_year[kind]

    def _expand(self, year: int) -> tuple[int, ...]:
        rule = self._rule
        days = _by_date(isleap(year), rule.months, rule.month_days, rule.year_days)
        if days and rule.weeks:
            days &= _expanded(year, byweekno=rule.weeks, wkst=rule.week_start)
        if not days or not rule.weekdays:
            return tuple(sorted(days))
        # Given plain and numbered weekdays at once, dateutil wants a day to match one of each.
        first = date(year, 1, 1).weekday()
        plain = (weekday for nth, weekday in rule.weekdays if not nth)
        on_weekdays = {day for weekday in plain for day in range((weekday - first) % 7, 366, 7)}
        if numbered := [rrule.weekday(weekday, nth) for nth, weekday in rule.weekdays if nth]:
            months = (rule.months or range(1, 13)) if rule.nth_is_in_month else None
            on_weekdays |= _expanded(year, bymonth=months, byweekday=numbered)
        return tuple(sorted(days & on_weekdays))


@lru_cache(maxsize=128)
def _by_date(
    is_leap: bool, months: tuple[int, ...], month_days: tuple[int, ...], year_days: tuple[int, ...]
) -> frozenset[int]:
    """Returns the days that match the parts which do not depend on a year's weekdays."""
    return _expanded(
        2000 if is_leap else 2001,
        bymonth=months or None,
        bymonthday=month_days or None,
        byyearday=year_days or None,
        byweekday=rrule.weekdays,
    )


def _expanded(year: int, **parts: object) -> frozenset[int]:
    """Returns the days of the year that match dateutil's `parts`, counted from January 1 as 0."""
    new_year = datetime(year, 1, 1)  # noqa: DTZ001
    # The second period lies past the last year, which ends the expansion.
    dates = rrule.rrule(rrule.YEARLY, dtstart=new_year, interval=MAXYEAR, **parts)
    return frozenset((each - new_year).days for each in dates)


class DayCursor:
    """Looks up allowed days, and keeps the year at hand because look-ups come in order."""

    def __init__(self, allowed: AllowedDays) -> None:
        self._allowed = allowed
        self._first = self._stop = 0
        self._days: tuple[int, ...] = ()

    def earliest_from(self, day: int) -> int:
        """Returns the first allowed day from `day` on in its year, or else the next January 1."""
        index = self._index(day)
        return self._first + self._days[index] if index < len(self._days) else self._stop

    def within(self, start: int, stop: int) -> list[int]:
        """Returns the allowed days in [start, stop)."""
        found: list[int] = []
        while start < stop:
            index, first = self._index(start), self._first
            found += map(first.__add__, self._days[index : bisect_left(self._days, stop - first)])
            start = self._stop
        return found

    def _index(self, day: int) -> int:
        if not self._first <= day < self._stop:
            self._first, self._stop, self._days = self._allowed.in_year_of(day)
        return bisect_left(self._days, day - self._first)


def allowed_days(rule: Rule) -> AllowedDays:
    """Returns the rule's allowed days. Rules that differ only in other parts share them."""
    return _shared(
        rule._replace(interval=1, limit=None, until=None, hours=(), minutes=(), seconds=())
    )


_shared = lru_cache(maxsize=512)(AllowedDays)
