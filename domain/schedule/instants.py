"""Parses times as users write them: RFC 3339, with `T` or a space, and seconds optional."""

import re
from datetime import date, time

from domain.errors import Invalid
from domain.schedule.wall_clock import day_of, instant_of
from domain.schedule.wording.quoting import quote
from domain.times import DAY, HOUR, MINUTE, SECOND, Duration, Instant

_TIME = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)[T ](?P<hour>\d\d):(?P<minute>\d\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,30}))?)?"
    r" ?(?P<offset>Z|(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)?",
    re.ASCII | re.IGNORECASE,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_VALID_INSTANTS = range(day_of(date.min) * DAY, (day_of(date.max) + 1) * DAY)


def parse_instant(text: str, field: str, zone: str | None = None) -> Instant:
    """Parses a time, or raises Invalid for `field`.

    A time with no offset is read on the clocks of `zone`, and is invalid if there is no zone.
    """
    parts = _TIME.fullmatch(text.strip())
    if not parts:
        raise Invalid(field, f"{quote(text)} is not a time; write one like '2027-01-04T08:00:00Z'")
    try:
        wall = _wall_time(parts)
    except ValueError as error:
        raise Invalid(field, f"{quote(text)} does not exist: {error}") from None
    if parts["offset"]:
        instant = wall - _offset(parts)
    elif zone:
        instant = instant_of(zone, wall)
    else:
        advice = "end it with 'Z' for UTC or an offset such as '-06:00'"
        if field.startswith("schedule."):
            advice += ", or set the schedule's timezone"
        raise Invalid(field, f"{quote(text)} has no offset; {advice}")
    if instant not in _VALID_INSTANTS:
        raise Invalid(field, f"{quote(text)} is outside the years 1 to 9999 in UTC")
    return instant


def written_wall_time(text: str) -> int | None:
    """Returns the wall time of a valid time that has no offset, and None for one that has."""
    parts = _TIME.fullmatch(text.strip())
    return _wall_time(parts) if parts and not parts["offset"] else None


def is_date(text: str) -> bool:
    """Returns whether the text is a date that exists, written like `2027-12-25`."""
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    # fromisoformat also takes week dates and dates with no hyphens.
    return bool(_DATE.fullmatch(text))


def _wall_time(parts: re.Match[str]) -> int:
    day = day_of(date.fromisoformat(parts["date"]))
    clock = time(int(parts["hour"]), int(parts["minute"]))
    fraction = (parts["fraction"] or "").ljust(3, "0")
    # Digits below a millisecond round up, so that nothing is early.
    milliseconds = int(fraction[:3]) + bool(fraction[3:].strip("0"))
    seconds = int(parts["second"] or 0)
    return day * DAY + clock.hour * HOUR + clock.minute * MINUTE + seconds * SECOND + milliseconds


def _offset(parts: re.Match[str]) -> Duration:
    size = int(parts["hours"] or 0) * HOUR + int(parts["minutes"] or 0) * MINUTE
    return -size if parts["sign"] == "-" else size
