"""What a zone's clocks read at an instant, and the reverse.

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

_EPOCH_ORDINAL = EPOCH.toordinal()
_DAY_SECONDS = DAY // SECOND


def day_of(local_date: date) -> int:
    return local_date.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


# A year short of Python's last date, which leaves room to add a zone's offset and a job's jitter.
LAST_OCCURRENCE: Instant = day_of(date(9999, 1, 1)) * DAY - 1
# Nearer to the ends of Python's calendar, asking for an offset overflows.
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
    return (EPOCH + timedelta(milliseconds=instant)).astimezone(load_zone(zone))


@lru_cache(maxsize=16384)
def clock_around(zone: str, day: int) -> ClockChange:
    """The change within a day of this day. With none, `before` equals `after`.

    zoneinfo does not list its changes, so they are found by bisection. No zone has had two
    in three days since 1970.
    """
    rules = load_zone(zone)
    day = min(max(day, _FIRST_SAFE_DAY), _LAST_SAFE_DAY)
    seconds = range((day - 1) * _DAY_SECONDS, (day + 2) * _DAY_SECONDS)
    before, after = _offset(rules, seconds.start), _offset(rules, seconds.stop)
    steady = 0
    if before != after:
        steady = bisect_left(seconds, True, key=lambda second: _offset(rules, second) != before)
    return ClockChange((seconds.start + steady) * SECOND, before, after)


def _offset(rules: ZoneInfo, second: int) -> Duration:
    offset = rules.utcoffset(datetime.fromtimestamp(second, rules))
    return int(offset.total_seconds()) * SECOND if offset else 0


def offset_at(zone: str, instant: Instant) -> Duration:
    at, before, after = clock_around(zone, instant // DAY)
    return before if instant < at else after


def parts_of(zone: str, day: int, *, second_pass: bool = True) -> list[DayPart]:
    """The day's parts in order. Without `second_pass`, repeated times stand only once."""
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


def instant_of(zone: str, wall: int) -> Instant:
    """A repeated wall time means its first pass, and a skipped one the end of the gap."""
    at, before, after = clock_around(zone, wall // DAY)
    return wall - before if wall < at + before else max(wall - after, at)
