"""Converts between instants and what a zone's clocks read.

A wall time is a clock's reading, in milliseconds since it read 1970-01-01 00:00.
A day is a local date, counted from 1970-01-01.
"""

from bisect import bisect_left
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from domain.schedule.zones import load_zone
from domain.times import DAY, EPOCH, SECOND, Duration, Instant

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_EPOCH_ORDINAL = EPOCH.toordinal()
DAY_SECONDS = DAY // SECOND


def day_of(local_date: date) -> int:
    """Returns the number of days from 1970-01-01 to the date."""
    return local_date.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    """Returns the date that is `day` days after 1970-01-01."""
    return date.fromordinal(day + _EPOCH_ORDINAL)


def whole_seconds(time: Duration) -> int:
    """Converts milliseconds to seconds, rounding up."""
    return -(-time // SECOND)


def weekday_of(day: int) -> int:
    """Returns the day's index in `WEEKDAYS`."""
    return (day + EPOCH.weekday()) % 7


# Occurrences end a year before Python's last date, so that adding an offset or jitter is safe.
LAST_DAY = day_of(date(9998, 12, 31))
LAST_OCCURRENCE: Instant = (LAST_DAY + 1) * DAY - 1
# Looking up an offset overflows within three days of Python's first and last dates.
_FIRST_SAFE_DAY, _LAST_SAFE_DAY = day_of(date.min) + 3, day_of(date.max) - 3


class ClockChange(NamedTuple):
    """At `at`, the zone's offset from UTC goes from `before` to `after`."""

    at: Instant
    before: Duration
    after: Duration


class DayPart(NamedTuple):
    """A part of one day with a steady offset: the times of day in [start, end).

    `midnight` plus such a time of day is the instant at which the clocks read it.
    """

    midnight: Instant
    start: Duration
    end: Duration


def local_moment(zone: str, instant: Instant) -> datetime:
    """Returns the instant as an aware datetime in the zone."""
    return (EPOCH + timedelta(milliseconds=instant)).astimezone(load_zone(zone))


@lru_cache(maxsize=16384)
def clock_around(zone: str, day: int) -> ClockChange:
    """Returns the clock change within a day of `day`. If there is none, `before` equals `after`.

    zoneinfo does not list its changes, so they are found by bisection. No zone has had two
    in three days since 1970.
    """
    rules = load_zone(zone)
    day = min(max(day, _FIRST_SAFE_DAY), _LAST_SAFE_DAY)
    seconds = range((day - 1) * DAY_SECONDS, (day + 2) * DAY_SECONDS)
    before, after = _offset(rules, seconds.start), _offset(rules, seconds.stop)
    steady = 0
    if before != after:
        steady = bisect_left(seconds, True, key=lambda second: _offset(rules, second) != before)
    return ClockChange((seconds.start + steady) * SECOND, before, after)


def _offset(rules: ZoneInfo, second: int) -> Duration:
    offset = rules.utcoffset(datetime.fromtimestamp(second, rules))
    return int(offset.total_seconds()) * SECOND if offset else 0


def offset_at(zone: str, instant: Instant) -> Duration:
    """Returns how far the zone's clocks are ahead of UTC at the instant."""
    at, before, after = clock_around(zone, instant // DAY)
    return before if instant < at else after


def wall_time(zone: str, instant: Instant) -> int:
    """Returns what the zone's clocks read at the instant."""
    return instant + offset_at(zone, instant)


def last_wall_time(zone: str, instant: Instant) -> int:
    """Returns the latest time that the zone's clocks have read by the instant."""
    at, before, after = clock_around(zone, instant // DAY)
    return instant + before if instant < at else max(instant + after, at + before - 1)


def parts_of(zone: str, day: int, *, second_pass: bool = True) -> list[DayPart]:
    """Splits a local day at its clock change, if it has one, and returns the parts in order.

    Without `second_pass`, times that the clocks repeat are only in the first part.
    """
    at, before, after = clock_around(zone, day)
    midnight = day * DAY
    if before == after:
        return [DayPart(midnight - before, 0, DAY)]
    resumes = at + (after if second_pass else max(before, after))
    parts = (
        DayPart(midnight - before, 0, min(at + before - midnight, DAY)),
        DayPart(midnight - after, max(resumes - midnight, 0), DAY),
    )
    return [part for part in parts if part.start < part.end]


def second_pass_of(zone: str, day: int) -> DayPart | None:
    """Returns the part of a local day that the clocks read a second time, if there is one."""
    at, before, after = clock_around(zone, day)
    midnight = day * DAY
    start, end = max(at + after - midnight, 0), min(at + before - midnight, DAY)
    return DayPart(midnight - after, start, end) if start < end else None


def instant_of(zone: str, wall: int) -> Instant:
    """Returns the instant at which the zone's clocks read `wall`.

    That is the first pass of a repeated time, and the end of the gap for a skipped time.
    """
    at, before, after = clock_around(zone, wall // DAY)
    return wall - before if wall < at + before else max(wall - after, at)
