"""Validates the schedule that a tenant wrote, and builds a `Schedule` in canonical form."""

from collections.abc import Sequence
from math import ceil

from domain.errors import Invalid
from domain.schedule.cron.expression import read_cron
from domain.schedule.instants import is_date, parse_instant
from domain.schedule.rrule.reading import RuleFields, read_rrule
from domain.schedule.schedule import MAX_COUNT, OnClosedDay, Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.schedule.wording.quoting import quote
from domain.schedule.zones import agreed_zone, read_zone
from domain.times import DAY, SECOND, Duration, Instant, format_instant

MAX_EXCEPTIONS = 1000
MAX_INTERVAL: Duration = 36_525 * DAY
MAX_JITTER: Duration = 31 * DAY


def read_schedule(
    *,
    cron: str | None = None,
    rrule: str | None = None,
    every: float | None = None,
    at: str | None = None,
    delay: float | None = None,
    timezone: str | None = None,
    starts_at: str | None = None,
    ends_at: str | None = None,
    exceptions: Sequence[str] | None = None,
    jitter: float | None = None,
    count: int | None = None,
    calendar: str | None = None,
    on_closed_day: OnClosedDay | None = None,
) -> Schedule:
    """Returns the schedule with these fields, or raises Invalid for the field at fault.

    `every`, `delay` and `jitter` are in milliseconds. Times are text, as the tenant wrote them.
    """
    _require_one_kind(cron=cron, rrule=rrule, every_seconds=every, at=at, delay_seconds=delay)
    zone = None if timezone is None else read_zone(timezone, "schedule.timezone")
    if cron is not None:
        cron, prefix_zone = read_cron(cron)
        zone = agreed_zone(zone, prefix_zone, "schedule.cron", "its prefix")
    lines = None if rrule is None else read_rrule(rrule, zone, starts_at, MAX_EXCEPTIONS)
    zone = lines.zone if lines else zone
    start = lines.start if lines else _occurrence_time(starts_at, "schedule.starts_at", zone)
    end = None if ends_at is None else parse_instant(ends_at, "schedule.ends_at", zone)
    if start is not None and end is not None and end < start:
        raise Invalid(
            "schedule.ends_at",
            f"{format_instant(end)} is before starts_at, {format_instant(start)}; "
            "write a later time",
        )
    except_dates, except_instants = _exceptions(exceptions or (), zone, lines)
    schedule = Schedule(
        cron=cron,
        every=_duration(every, "schedule.every_seconds", SECOND, MAX_INTERVAL),
        at=_occurrence_time(at, "schedule.at", zone),
        delay=_duration(delay, "schedule.delay_seconds", 0, MAX_INTERVAL),
        timezone=zone or "UTC",
        starts_at=start,
        ends_at=end,
        except_dates=except_dates,
        except_instants=except_instants,
        jitter=_duration(jitter, "schedule.jitter_seconds", 0, MAX_JITTER) or 0,
        calendar=calendar,
        on_closed_day=on_closed_day or "skip",
        rrule=lines.rule if lines else None,
        count=count,
    )
    _check_count(schedule)
    _check_calendar(schedule)
    return schedule


def _require_one_kind(**kinds: object) -> None:
    given = [name for name, value in kinds.items() if value is not None]
    if not given:
        raise Invalid("schedule", "needs one of cron, every_seconds, rrule, at or delay_seconds")
    if len(given) > 1:
        raise Invalid("schedule", f"has {' and '.join(given)}; keep exactly one of them")


def _check_count(schedule: Schedule) -> None:
    if schedule.count is None:
        return
    if schedule.is_one_off:
        raise Invalid("schedule.count", "needs cron, rrule or every_seconds; a one-off runs once")
    if not 1 <= schedule.count <= MAX_COUNT:
        raise Invalid("schedule.count", f"must be from 1 to {MAX_COUNT:,}")


def _check_calendar(schedule: Schedule) -> None:
    if schedule.calendar is None:
        if schedule.on_closed_day != "skip":
            raise Invalid("schedule.on_closed_day", "needs a calendar to say which days are closed")
    elif schedule.every and schedule.every % SECOND:
        raise Invalid("schedule.every_seconds", "must be a whole number to be used with a calendar")


def _duration(value: float | None, field: str, low: Duration, high: Duration) -> Duration | None:
    if value is None:
        return None
    # The test is negated so that NaN, which fails every comparison, is invalid too.
    if not low <= value <= high:
        raise Invalid(field, f"must be from {low // SECOND} to {high // SECOND:,} seconds")
    return ceil(value)


def _occurrence_time(text: str | None, field: str, zone: str | None) -> Instant | None:
    """Parses a time that must lie in the years in which occurrences can fall."""
    if text is None:
        return None
    instant = parse_instant(text, field, zone)
    if not 0 <= instant <= LAST_OCCURRENCE:
        raise Invalid(field, f"{quote(text)} is out of range; write a year from 1970 to 9998")
    return instant


def _exceptions(
    texts: Sequence[str], zone: str | None, lines: RuleFields | None
) -> tuple[tuple[str, ...], tuple[Instant, ...]]:
    field = "schedule.except"
    if len(texts) > MAX_EXCEPTIONS:
        raise Invalid(field, f"has {len(texts):,} entries; the limit is {MAX_EXCEPTIONS:,}")
    dates, instants = set(), set()
    for text in map(str.strip, texts):
        if len(text) > len("2027-12-25"):
            instants.add(parse_instant(text, field, zone))
        elif is_date(text):
            dates.add(text)
        else:
            raise Invalid(field, f"{quote(text)} is not a date; write one like '2027-12-25'")
    if lines:
        dates, instants = dates | lines.except_dates, instants | lines.except_instants
        if (total := len(dates) + len(instants)) > MAX_EXCEPTIONS:
            raise Invalid(
                field, f"has {total:,} entries with EXDATE; the limit is {MAX_EXCEPTIONS:,}"
            )
    return tuple(sorted(dates)), tuple(sorted(instants))
