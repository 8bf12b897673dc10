"""A calendar says which days a business is closed. A schedule names one to keep off those days."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import date
from operator import itemgetter

from msgspec import Struct

from domain.errors import Invalid
from domain.schedule.instants import is_date
from domain.schedule.wall_clock import WEEKDAYS, date_of, day_of, weekday_of
from domain.schedule.wording.quoting import quote
from domain.times import DAY, Instant

MAX_CLOSED_DATES = 5000

_WEEKDAY_NUMBERS = {
    spelling.upper(): number
    for number, name in enumerate(WEEKDAYS)
    for spelling in (name, name[:3])
}


class Calendar(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """The closed days. `read_calendar` builds it, and leaves at least one weekday open."""

    # Monday is 0.
    closed_weekdays: tuple[int, ...] = ()
    # The first and last day of each range, counted from 1970-01-01. Sorted, and without overlaps.
    closed_ranges: tuple[tuple[int, int], ...] = ()

    @property
    def weekday_names(self) -> list[str]:
        """The closed weekdays as the API writes them: `SAT`."""
        return [WEEKDAYS[number][:3].upper() for number in self.closed_weekdays]

    @property
    def date_texts(self) -> list[str]:
        """The closed dates as the API writes them: `2027-12-24` or `2027-12-27/2027-12-31`."""
        return [
            f"{date_of(first)}" if first == last else f"{date_of(first)}/{date_of(last)}"
            for first, last in self.closed_ranges
        ]

    def is_closed(self, day: int) -> bool:
        return weekday_of(day) in self.closed_weekdays or self._range_around(day) is not None

    def open_day(self, day: int, step: int) -> int:
        """Returns the nearest open day from `day` on: later if `step` is 1, earlier if it is -1."""
        while True:
            if closed := self._range_around(day):
                day = closed[step > 0] + step
            elif weekday_of(day) in self.closed_weekdays:
                day += step
            else:
                return day

    def clipped(self, after: Instant, until: Instant) -> "Calendar":
        """Returns a calendar with only the ranges that can affect occurrences in that span."""
        # Two days cover every time zone. No occurrence is moved across an open day.
        first, last = self.open_day(after // DAY - 2, -1), self.open_day(until // DAY + 2, 1)
        start = bisect_right(self.closed_ranges, first, key=itemgetter(1))
        end = bisect_left(self.closed_ranges, last, key=itemgetter(0))
        return Calendar(self.closed_weekdays, self.closed_ranges[start:end])

    def _range_around(self, day: int) -> tuple[int, int] | None:
        index = bisect_right(self.closed_ranges, day, key=itemgetter(0)) - 1
        if index >= 0 and day <= self.closed_ranges[index][1]:
            return self.closed_ranges[index]
        return None


def read_calendar(
    closed_weekdays: Sequence[str] | None = None, closed_dates: Sequence[str] | None = None
) -> Calendar:
    """Returns the calendar in canonical form, or raises Invalid for the field at fault."""
    weekdays = sorted({_weekday(text) for text in closed_weekdays or ()})
    if len(weekdays) == len(WEEKDAYS):
        raise Invalid("closed_weekdays", "closes every day of the week; leave at least one open")
    dates = closed_dates or ()
    if len(dates) > MAX_CLOSED_DATES:
        raise Invalid(
            "closed_dates", f"has {len(dates):,} entries; the limit is {MAX_CLOSED_DATES:,}"
        )
    return Calendar(tuple(weekdays), _without_overlaps(map(_range, dates)))


def _weekday(text: str) -> int:
    number = _WEEKDAY_NUMBERS.get(text.strip().upper())
    if number is None:
        raise Invalid("closed_weekdays", f"{quote(text)} is not a weekday; write one like 'SAT'")
    return number


def _range(text: str) -> tuple[int, int]:
    ends = [end.strip() for end in text.split("/", 1)]
    if not all(map(is_date, ends)):
        raise Invalid(
            "closed_dates",
            f"{quote(text)} is not a date or a range of dates; "
            "write one like '2027-12-24' or '2027-12-27/2027-12-31'",
        )
    first, last = (day_of(date.fromisoformat(end)) for end in (ends[0], ends[-1]))
    if last < first:
        raise Invalid("closed_dates", f"{quote(text)} ends before it starts; swap its dates")
    return first, last


def _without_overlaps(ranges: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Sorts ranges and joins those that overlap. Neighbours stay apart, as they were written."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], last)
        else:
            joined.append((first, last))
    return tuple(joined)
