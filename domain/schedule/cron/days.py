"""The days on which a cron expression fires.

croniter does not choose them, because it rejects `LW`, `L-3` and `FRIL`, and requires both day
fields to match whenever one of them has `W` or `#`.
"""

from bisect import bisect_left
from calendar import isleap, monthrange
from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache

from domain.schedule.cron.fields import MONTH, MONTH_DAY, WEEKDAY, YEAR, bad_cron, items
from domain.schedule.wall_clock import date_of, day_of
from domain.schedule.wording.quoting import quote

_SUNDAY, _SATURDAY = 0, 6
# Every kind of year (leap or not, starting on each weekday) is among these.
_ALL_KINDS_OF_YEAR = range(2000, 2028)


class MonthDays:
    """The parsed day-of-month field, with its `L` and `W` forms."""

    def __init__(self, text: str) -> None:
        self.plain: set[int] = set()
        self.before_last: set[int] = set()
        self.weekday_nearest: set[int] = set()
        self.last_weekday = False
        for item in items(text):
            if item == "LW":
                self.last_weekday = True
            elif item == "L":
                self.before_last.add(0)
            elif item.startswith("L-"):
                self.before_last.add(_number_in(item, item[2:], range(31), "L-1 to L-30"))
            elif item.endswith("W") and item[:-1].isdigit():
                self.weekday_nearest.add(MONTH_DAY.value(item[:-1]))
            else:
                self.plain.update(MONTH_DAY.expand(item))

    def in_month(self, starts_on: int, length: int) -> set[int]:
        """Returns the matching dates of a month of `length` days that starts on that weekday."""
        nearest = self.weekday_nearest | ({length} if self.last_weekday else set())
        return (
            {day for day in self.plain if day <= length}
            | {length - back for back in self.before_last if back < length}
            | {_nearest_weekday(day, starts_on, length) for day in nearest if day <= length}
        )


class Weekdays:
    """The parsed weekday field, with its `L` and `#` forms. Sunday is 0."""

    def __init__(self, text: str) -> None:
        self.plain: set[int] = set()
        self.last: set[int] = set()
        self.nth: set[tuple[int, int]] = set()
        for item in items(text):
            name, hash_sign, nth = item.partition("#")
            if item == "L":
                raise bad_cron(
                    "'L' in the weekday field needs a weekday; write 'FRIL' for the last Friday "
                    "of the month, or 'SAT' for every Saturday"
                )
            if hash_sign:
                self.nth.add(
                    (_number_in(item, nth, range(1, 6), "#1 to #5"), WEEKDAY.value(name) % 7)
                )
            elif item.endswith("L"):
                self.last.add(WEEKDAY.value(item[:-1]) % 7)
            else:
                self.plain.update(WEEKDAY.expand(item))

    def in_month(self, starts_on: int, length: int) -> set[int]:
        """Returns the matching dates of a month of `length` days that starts on that weekday."""
        return {
            day
            for day in range(1, length + 1)
            if (weekday := (starts_on + day - 1) % 7) in self.plain
            or ((day + 6) // 7, weekday) in self.nth
            or (weekday in self.last and day + 7 > length)
        }


class Days:
    """The dates that match an expression's day-of-month, month, weekday and year fields.

    `years` is None if any year matches. `needs_both` is Vixie cron's rule: a date must match both
    day fields if either starts with `*`, and otherwise only one of them.
    """

    def __init__(self, month_days: str, months: str, weekdays: str, years: str) -> None:
        self.month_days = MonthDays(month_days)
        self.months = MONTH.values(months)
        self.weekdays = Weekdays(weekdays)
        self.years = None if years == "*" else YEAR.values(years)
        self.needs_both = month_days.startswith("*") or weekdays.startswith("*")
        self._by_kind_of_year: dict[tuple[int, bool], tuple[int, ...]] = {}
        self._by_kind_of_month: dict[tuple[int, int], list[int]] = {}

    def between(self, first: int, last: int) -> Iterator[int]:
        """Yields the matching days from `first` to `last`, both included."""
        for year in range(date_of(first).year, date_of(last).year + 1):
            if self.years is None or year in self.years:
                new_year = day_of(date(year, 1, 1))
                days = self._in_year(year)
                for index in range(bisect_left(days, first - new_year), len(days)):
                    if new_year + days[index] > last:
                        return
                    yield new_year + days[index]

    @cached_property
    def per_year(self) -> float:
        """The number of matching days in an average year. It is 0 only if no date ever matches."""
        years = self.years or _ALL_KINDS_OF_YEAR
        return sum(len(self._in_year(year)) for year in years) / len(years)

    def _in_year(self, year: int) -> tuple[int, ...]:
        """Returns the year's matching days, counted from January 1 as 0."""
        kind = (date(year, 1, 1).weekday(), isleap(year))
        if kind not in self._by_kind_of_year:
            days: list[int] = []
            for month in self.months:
                first = date(year, month, 1)
                earlier = (first - date(year, 1, 1)).days - 1
                matches = self._in_month(first.isoweekday() % 7, monthrange(year, month)[1])
                days += [earlier + day for day in matches]
            self._by_kind_of_year[kind] = tuple(days)
        return self._by_kind_of_year[kind]

    def _in_month(self, starts_on: int, length: int) -> list[int]:
        kind = (starts_on, length)
        if kind not in self._by_kind_of_month:
            by_date, by_weekday = self.month_days.in_month(*kind), self.weekdays.in_month(*kind)
            days = by_date & by_weekday if self.needs_both else by_date | by_weekday
            self._by_kind_of_month[kind] = sorted(days)
        return self._by_kind_of_month[kind]


# Most expressions differ only in their time of day, and so can share one `Days`.
read_days = lru_cache(maxsize=512)(Days)


def _number_in(item: str, digits: str, allowed: range, advice: str) -> int:
    if not (digits.isascii() and digits.isdigit() and int(digits) in allowed):
        raise bad_cron(f"{quote(item)} names no day of a month; write {advice}")
    return int(digits)


def _nearest_weekday(day: int, starts_on: int, length: int) -> int:
    """Returns the Monday to Friday nearest to `day` within its month."""
    weekday = (starts_on + day - 1) % 7
    if weekday == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == _SUNDAY:
        return day + 1 if day < length else day - 2
    return day
