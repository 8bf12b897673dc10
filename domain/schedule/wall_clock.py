"""What a zone's clocks read at an instant, and the reverse.

A wall time is a clock's reading, in milliseconds since it read 1970-01-01 00:00.
A day is a local date, counted from 1970-01-01.
"""

from bisect import bisect_left
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from domain.schedule.zones import load_zone
from domain.times import DAY, EPOCH, SECOND, Duration, Instant

_EPOCH_ORDINAL = EPOCH.toordinal()


def day_of(local_date: date) -> int:
    return local_date.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


# A year short of Python's last date, which leaves room to add a zone's offset and a job's jitter.
LAST_OCCURRENCE: Instant = day_of(date(9999, 1, 1)) * DAY - 1


class ClockChange(NamedTuple):
    """At `at`, the zone's offset from UTC goes from `before` to `after`."""

    at: Instant
    before: Duration
    after: Duration


class Stretch(NamedTuple):
    """A part of one day with a steady offset: the times of day in [start, end).

    `midnight` plus such a time of day is the instant at which the clocks read it.
    """

    midnight: Instant
    start: Duration
    end: Duration


def local_moment(zone: str, instant: Instant) -> datetime:
    return (EPOCH + timedelta(milliseconds=instant)).astimezone(load_zone(zone))


def offset_at(zone: str, instant: Instant) -> Duration:
    seconds = min(max(instant, -2 * DAY), LAST_OCCURRENCE) // SECOND
    offset = datetime.fromtimestamp(seconds, load_zone(zone)).utcoffset()
    return int(offset.total_seconds()) * SECOND if offset else 0


@lru_cache(maxsize=16384)
def clock_around(zone: str, day: int) -> ClockChange:
    """The change within a day of this day. With none, `before` equals `after`.

    zoneinfo does not list its changes, so they are found by bisection. No zone has had two
    in three days since 1970.
    """
    start, end = (day - 1) * DAY, (day + 2) * DAY
    before, after = offset_at(zone, start), offset_at(zone, end)
    if before == after:
        return ClockChange(start, before, after)
    seconds = range(start, end, SECOND)
    steady = bisect_left(seconds, True, key=lambda instant: offset_at(zone, instant) != before)
    return ClockChange(start + steady * SECOND, before, after)


def stretches_of(zone: str, day: int, *, second_pass: bool = True) -> list[Stretch]:
    """The day's stretches in order. Without `second_pass`, repeated times stand only once."""
    at, before, after = clock_around(zone, day)
    midnight = day * DAY
    if before == after:
        return [Stretch(midnight - before, 0, DAY)]
    resumes = at + (after if second_pass else max(before, after))
    stretches = (
        Stretch(midnight - before, 0, min(at + before - midnight, DAY)),
        Stretch(midnight - after, max(resumes - midnight, 0), DAY),
    )
    return [stretch for stretch in stretches if stretch.start < stretch.end]


def instant_of(zone: str, wall: int) -> Instant:
    """A repeated wall time means its first pass, and a skipped one the end of the gap."""
    at, before, after = clock_around(zone, wall // DAY)
    return wall - before if wall < at + before else max(wall - after, at)
