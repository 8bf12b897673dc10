"""Lists the coming occurrences of a schedule that no job has yet."""

from collections.abc import Sequence
from itertools import islice

from domain.schedule.calendar import Calendar
from domain.schedule.cron.expression import parse_cron
from domain.schedule.recurrences.zoned import Zoned, zoned_cron
from domain.schedule.rrule.expansion import expansion_of
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable
from domain.schedule.wall_clock import LAST_OCCURRENCE, clock_around, offset_at
from domain.times import DAY, MINUTE, Instant


def preview(
    schedule: Schedule, after: Instant, count: int, calendar: Calendar | None = None
) -> list[Instant]:
    """Returns up to `count` nominal times strictly after `after`, for a schedule set at `after`.

    Raises Invalid for a cron expression or a rule that never fires, and a `count` out of reach.
    """
    timetable = Timetable(schedule, set_at=after, offset=0, calendar=calendar)
    timetable.require_sound(after)
    return list(islice(timetable.between(after, LAST_OCCURRENCE), count))


def clock_changes(schedule: Schedule, occurrences: Sequence[Instant]) -> dict[Instant, str]:
    """Returns a remark for each of the consecutive `occurrences` that a clock change affects."""
    remarks = {}
    for previous, occurrence in zip([*occurrences[:1], *occurrences], occurrences, strict=False):
        remark = _skipped_or_repeated(schedule, occurrence)
        remark = remark or _offset_change(schedule.timezone, previous, occurrence)
        if remark:
            remarks[occurrence] = remark
    return remarks


def _skipped_or_repeated(schedule: Schedule, occurrence: Instant) -> str | None:
    """Returns a remark if a clock change skips or repeats the time of day of this occurrence."""
    zone = schedule.timezone
    if schedule.cron is not None:
        zoned: Zoned = zoned_cron(schedule.cron, zone)
    elif schedule.rrule is not None:
        zoned = Zoned(expansion_of(schedule), zone)
    else:
        return None
    at, before, after = clock_around(zone, occurrence // DAY)
    if before < after and occurrence == at:
        on_time = zoned.fires_at_wall_time(at + after)
        return None if on_time else "the clocks skip its time, so it runs as they go forward"
    repeated = before - after
    if at - repeated <= occurrence < at:
        if schedule.cron is None or parse_cron(schedule.cron).times.fixed:
            return "this time comes twice as the clocks go back; it runs only the first time"
        return "first pass of a time that comes twice as the clocks go back"
    if at <= occurrence < at + repeated:
        return "second pass of a time that comes twice as the clocks go back"
    return None


def _offset_change(zone: str, previous: Instant, occurrence: Instant) -> str | None:
    """Returns a remark if the clocks changed between two consecutive occurrences."""
    shift = offset_at(zone, occurrence) - offset_at(zone, previous)
    if not shift:
        return None
    direction = "forward" if shift > 0 else "back"
    return f"the clocks have gone {direction} {abs(shift) // MINUTE} minutes since the one before"
