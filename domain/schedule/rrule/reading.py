"""Turns the text of `rrule` into the rule, start, zone and exceptions of a schedule."""

from typing import NamedTuple

from domain.errors import Invalid
from domain.schedule.instants import parse_instant, written_wall_time
from domain.schedule.rrule.lines import ZonedStamp, read_lines
from domain.schedule.rrule.rule import SHORT_PERIODS, parse_rule
from domain.schedule.rrule.stamps import RULE_FIELD, bad_rule
from domain.schedule.wall_clock import LAST_OCCURRENCE, date_of, instant_of, wall_time
from domain.schedule.zones import agreed_zone
from domain.times import DAY, HOUR, MINUTE, SECOND, Instant, format_instant


class RuleFields(NamedTuple):
    rule: str
    zone: str | None
    start: Instant
    except_dates: set[str]
    except_instants: set[Instant]


def read_rrule(
    text: str, zone: str | None, starts_at: str | None, max_exceptions: int
) -> RuleFields:
    """Reads the text together with the schedule's own `timezone` and `starts_at`."""
    rule, first, exceptions = read_lines(text, max_exceptions)
    if first:
        zone = agreed_zone(zone, first.zone, RULE_FIELD, "its DTSTART")
        start = _instant("DTSTART", first, zone)
        if starts_at is not None and parse_instant(starts_at, "schedule.starts_at", zone) != start:
            raise bad_rule(
                f"its DTSTART is {format_instant(start)} but starts_at is not; keep one of them"
            )
        written = None if first.stamp.kind == "utc" else first.stamp.wall
    elif starts_at is None:
        raise Invalid(
            "schedule.starts_at",
            "is needed with rrule, which takes its first day and its time of day from it; "
            "write one like '2027-01-05T09:00Z', or give rrule a DTSTART line",
        )
    else:
        start = parse_instant(starts_at, "schedule.starts_at", zone)
        written = written_wall_time(starts_at)
    if not 0 <= start <= LAST_OCCURRENCE:
        field = RULE_FIELD if first else "schedule.starts_at"
        raise Invalid(field, "the rule's start is out of range; write a year from 1970 to 9998")
    if written is not None and written != wall_time(zone or "UTC", start):
        rule = _with_time_of_day(rule, written, zone or "UTC")
    dates = {
        str(date_of(each.stamp.wall // DAY)) for each in exceptions if each.stamp.kind == "date"
    }
    instants = {_instant("EXDATE", each, zone) for each in exceptions if each.stamp.kind != "date"}
    if not all(0 <= instant <= LAST_OCCURRENCE for instant in instants):
        raise bad_rule("an EXDATE is out of range; write a year from 1970 to 9998")
    return RuleFields(rule, zone, start, dates, instants)


def _instant(name: str, value: ZonedStamp, zone: str | None) -> Instant:
    stamp, zone = value.stamp, value.zone or zone
    if stamp.kind == "utc":
        return stamp.wall
    if zone is None and stamp.kind == "local":
        raise bad_rule(
            f"{name} has no zone; give it a TZID, end it with 'Z' for UTC, "
            "or set the schedule's timezone"
        )
    return instant_of(zone or "UTC", stamp.wall)


def _with_time_of_day(text: str, wall: int, zone: str) -> str:
    """Writes the time of a start that the clocks skip into the rule.

    Such a start is stored as the end of the gap, which must not become the time of every run.
    """
    rule = parse_rule(text)
    day, time = divmod(wall, DAY)
    if rule.frequency in SHORT_PERIODS or wall_time(zone, instant_of(zone, wall)) // DAY != day:
        raise bad_rule(f"starts at a time that the clocks in {zone} skip; start it at another")
    for name, given, value in (
        ("BYHOUR", rule.hours, time // HOUR),
        ("BYMINUTE", rule.minutes, time % HOUR // MINUTE),
        ("BYSECOND", rule.seconds, time % MINUTE // SECOND),
    ):
        if not given:
            text += f";{name}={value}"
    return text
