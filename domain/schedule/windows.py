"""A window is a span of time in which a schedule may fire: in bounds, and not excepted."""

from bisect import bisect_left, bisect_right
from datetime import date
from functools import lru_cache
from operator import itemgetter
from typing import TypeAlias

from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, day_of, parts_of
from domain.times import Instant

# A window (after, until) excludes its first instant and includes its second.
Window: TypeAlias = tuple[Instant, Instant]


def windows(schedule: Schedule, after: Instant, until: Instant) -> list[Window]:
    """Returns the parts of (after, until] in which the schedule may fire, in order."""
    after, until = max(after, (schedule.starts_at or 0) - 1), min(until, LAST_OCCURRENCE)
    if schedule.ends_at is not None:
        until = min(until, schedule.ends_at)
    if after >= until:
        return []
    if not (schedule.except_dates or schedule.except_instants):
        return [(after, until)]
    all_windows = _between_exceptions(
        schedule.timezone, schedule.except_dates, schedule.except_instants
    )
    first = bisect_right(all_windows, after, key=itemgetter(1))
    found = all_windows[first : bisect_left(all_windows, until, key=itemgetter(0))]
    if found:
        found[0] = (max(found[0][0], after), found[0][1])
        found[-1] = (found[-1][0], min(found[-1][1], until))
    return found


@lru_cache(maxsize=256)
def _between_exceptions(
    zone: str, dates: tuple[str, ...], instants: tuple[Instant, ...]
) -> list[Window]:
    """Returns the windows that remain of all time once these dates and instants are removed."""
    closed = [(instant - 1, instant) for instant in instants]
    for text in dates:
        for midnight, start, end in parts_of(zone, day_of(date.fromisoformat(text))):
            closed.append((midnight + start - 1, midnight + end - 1))
    found = []
    opens = -1
    for closes, reopens in sorted(closed):
        if opens < closes:
            found.append((opens, closes))
        opens = max(opens, reopens)
    return [*found, (opens, max(opens, LAST_OCCURRENCE))]
