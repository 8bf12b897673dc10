"""Parses dates and times as a calendar file writes them: `20270105` or `20270105T090000Z`."""

import re
from datetime import date, time
from typing import Literal, NamedTuple

from domain.errors import Invalid
from domain.schedule.wall_clock import day_of
from domain.schedule.wording.quoting import quote
from domain.times import DAY, HOUR, MINUTE, SECOND

RULE_FIELD = "schedule.rrule"

_STAMP = re.compile(r"(\d{8})(?:T(\d{6})(Z)?)?", re.ASCII)


class Stamp(NamedTuple):
    """A wall time, and whether it was written as a date, as a local time or in UTC."""

    wall: int
    kind: Literal["date", "local", "utc"]


def bad_rule(message: str) -> Invalid:
    return Invalid(RULE_FIELD, message)


def parse_stamp(name: str, text: str) -> Stamp:
    """Parses the value of the part or line `name`."""
    found = _STAMP.fullmatch(text.strip().upper())
    if not found:
        raise bad_rule(
            f"{name} cannot be {quote(text)}; "
            "write a date like '20270105' or a time like '20270105T090000Z'"
        )
    try:
        day, clock = day_of(date.fromisoformat(found[1])), time.fromisoformat(found[2] or "00")
    except ValueError as error:
        raise bad_rule(f"{name} {quote(text)} does not exist: {error}") from None
    wall = day * DAY + clock.hour * HOUR + clock.minute * MINUTE + clock.second * SECOND
    return Stamp(wall, "utc" if found[3] else "local" if found[2] else "date")
