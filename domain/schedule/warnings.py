"""Points out, in a preview, what a valid schedule does that its author is unlikely to want."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice

from msgspec.structs import replace

from domain.schedule.calendar import Calendar
from domain.schedule.cron.fields import MONTH_NAMES
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable
from domain.schedule.wall_clock import LAST_OCCURRENCE, day_of, instant_of, local_moment, offset_at
from domain.schedule.wording.phrases import listed
from domain.times import DAY, Instant

# Only the first months that have exceptions are examined, and only the first of those are named.
_MAX_MONTHS_EXAMINED = 36
_MAX_MONTHS_NAMED = 6


def warnings_about(
    schedule: Schedule, after: Instant, calendar: Calendar | None = None
) -> list[str]:
    """Returns a sentence for each pitfall of a schedule that is set at `after`."""
    if schedule.is_one_off or after >= LAST_OCCURRENCE:
        return []
    timetable = Timetable(schedule, after, 0, calendar)
    return list(filter(None, (_drift(timetable, after), _months_without_run(timetable, after))))


def _drift(timetable: Timetable, after: Instant) -> str | None:
    schedule = timetable.schedule
    if not schedule.every or schedule.every % DAY:
        return None
    zone, since = schedule.timezone, max(after, schedule.starts_at or 0)
    year = range(since, min(since + 372 * DAY, LAST_OCCURRENCE), 7 * DAY)
    if len({offset_at(zone, instant) for instant in year}) < 2:
        return None
    days = schedule.every // DAY
    frequency, interval = ("DAILY", days) if days % 7 else ("WEEKLY", days // 7)
    rule = f"FREQ={frequency}" + (f";INTERVAL={interval}" if interval > 1 else "")
    start = "the same starts_at" if schedule.starts_at is not None else "the first run as starts_at"
    return (
        f"every_seconds does not follow the clocks, so its time of day in {zone} will drift when "
        f'they change. To keep the time of day, write "rrule": "{rule}" instead, with {start}.'
    )


def _months_without_run(timetable: Timetable, after: Instant) -> str | None:
    months = list(islice(_emptied_months(timetable, after), _MAX_MONTHS_NAMED + 1))
    if not months:
        return None
    names = [f"{MONTH_NAMES[month.month - 1]} {month.year}" for month in months]
    names[_MAX_MONTHS_NAMED:] = ["later months"] * (len(names) > _MAX_MONTHS_NAMED)
    return (
        f"except removes the only run of {listed(names)}. To move a run instead, close its day in "
        'a calendar, and set on_closed_day to "previous" or "next".'
    )


def _emptied_months(timetable: Timetable, after: Instant) -> Iterator[date]:
    """Yields the first day of each month whose only run is still ahead and is excepted."""
    schedule, zone = timetable.schedule, timetable.schedule.timezone
    uncounted = replace(timetable, schedule=replace(schedule, count=None))
    unexcepted = replace(
        uncounted, schedule=replace(uncounted.schedule, except_dates=(), except_instants=())
    )
    for month in _months_with_exceptions(schedule, after)[:_MAX_MONTHS_EXAMINED]:
        following = (month + timedelta(days=31)).replace(day=1)
        start, end = (instant_of(zone, day_of(first) * DAY) - 1 for first in (month, following))
        if unexcepted.count(start, end) != 1 or uncounted.count(start, end):
            continue
        # A month after the last of `count` runs would have had none anyway.
        is_counted = schedule.count is None or timetable.next_after(end) is not None
        if is_counted and unexcepted.count(max(start, after), end):
            yield month


def _months_with_exceptions(schedule: Schedule, after: Instant) -> list[date]:
    zone = schedule.timezone
    instants = (at for at in schedule.except_instants if 0 <= at <= LAST_OCCURRENCE)
    dates = [*map(date.fromisoformat, schedule.except_dates)]
    dates += (local_moment(zone, instant).date() for instant in instants)
    today = local_moment(zone, max(after, 0)).date()
    return sorted(
        {day.replace(day=1) for day in dates if today <= day and day.year < date.max.year}
    )
