"""The time in which a schedule may fire: within its bounds, and outside its exceptions."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from itertools import islice
from operator import itemgetter

from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, day_of, stretches_of
from domain.times import Instant


def bounded(schedule: Schedule, after: Instant, until: Instant) -> tuple[Instant, Instant]:
    """The part of (after, until] from `starts_at` to `ends_at`. It may be empty."""
    if schedule.ends_at is not None:
        until = min(until, schedule.ends_at)
    return max(after, (schedule.starts_at or 0) - 1), min(until, LAST_OCCURRENCE)


def windows(
    schedule: Schedule, after: Instant, until: Instant
) -> Iterator[tuple[Instant, Instant]]:
    """The open parts of (after, until], in order, each also as (after, until]."""
    after, until = bounded(schedule, after, until)
    closed = _closed(schedule.timezone, schedule.except_dates, schedule.except_instants)
    for closes, reopens in islice(closed, bisect_right(closed, after, key=itemgetter(1)), None):
        if closes >= until:
            break
        if after < closes:
            yield after, closes
        after = reopens
    if after < until:
        yield after, until


@lru_cache(maxsize=256)
def _closed(
    zone: str, dates: tuple[str, ...], instants: tuple[Instant, ...]
) -> list[tuple[Instant, Instant]]:
    """The exceptions as sorted ranges (after, until] that do not touch."""
    ranges = [(instant - 1, instant) for instant in instants]
    for text in dates:
        for midnight, start, end in stretches_of(zone, day_of(date.fromisoformat(text))):
            ranges.append((midnight + start - 1, midnight + end - 1))
    merged: list[tuple[Instant, Instant]] = []
    for after, until in sorted(ranges):
        if merged and after <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(until, merged[-1][1]))
        else:
            merged.append((after, until))
    return merged
