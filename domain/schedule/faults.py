"""Checks each text field of a schedule by itself, so that one error can name all the wrong ones.

`read_schedule` stops at its first fault, because each field's meaning depends on those before it.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from domain.errors import Invalid
from domain.schedule.cron.expression import read_cron
from domain.schedule.instants import parse_instant
from domain.schedule.reading import MAX_EXCEPTIONS, read_schedule
from domain.schedule.rrule.lines import read_lines
from domain.schedule.zones import read_zone

# Whether a time is well written does not depend on its zone, so UTC stands in for that.
_CHECKS: dict[str, Callable[[Any], object]] = {
    "cron": read_cron,
    "rrule": lambda text: read_lines(text, MAX_EXCEPTIONS),
    "at": lambda text: parse_instant(text, "schedule.at", "UTC"),
    "timezone": lambda text: read_zone(text, "schedule.timezone"),
    "starts_at": lambda text: parse_instant(text, "schedule.starts_at", "UTC"),
    "ends_at": lambda text: parse_instant(text, "schedule.ends_at", "UTC"),
    "exceptions": lambda texts: read_schedule(delay=0, timezone="UTC", exceptions=texts),
}


def field_faults(fields: Mapping[str, Any]) -> Iterator[Invalid]:
    """Yields a fault for each of these arguments of `read_schedule` that no schedule could have."""
    for name, check in _CHECKS.items():
        if fields.get(name) is not None:
            try:
                check(fields[name])
            except Invalid as fault:
                yield fault
