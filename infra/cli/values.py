"""Durations, times and labels, as people type them."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import click

from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.times import DAY, EPOCH, HOUR, MINUTE, SECOND, Instant

_MILLISECONDS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
# Lower case only: `1M` would be a month to some and a minute to others.
_PART = r"([0-9]{1,10}(?:\.[0-9]{1,9})?) ?(ms|[wdhms]) ?"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def read_duration(text: str) -> float | None:
    """In seconds, which is also what a bare number means."""
    text = text.strip() + ("s" if re.fullmatch(r"[0-9.]+", text.strip()) else "")
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    parts = re.findall(_PART, text)
    total = sum(Decimal(number) * _MILLISECONDS[unit] for number, unit in parts) / SECOND
    return int(total) if total == int(total) else float(total)


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f}ms" if 0 < seconds < 1 else f"{seconds:.3g}s"
    left, words = round(seconds), ""
    for unit in "dhms":
        count, left = divmod(left, _MILLISECONDS[unit] // SECOND)
        words += f"{count}{unit}" if count else ""
    return words


def read_time(text: str, field: str, zone: str) -> Instant:
    """A date alone is its midnight."""
    return parse_instant(f"{text} 00:00" if _DATE.fullmatch(text) else text, field, zone)


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds = read_duration(str(value))
        if seconds is None:
            self.fail(f"{value!r} is not a duration; write one like 90s, 5m, 1h30m or 7d")
        return seconds


class Time(click.ParamType[datetime]):
    """A time, in UTC unless it has an offset; or a duration, counted from now."""

    name = "time"

    def __init__(self, *, ahead: bool) -> None:
        self._direction = 1 if ahead else -1

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        # A bare number is more likely a year or a date than seconds.
        seconds = None if value.isdecimal() else read_duration(value)
        try:
            if seconds is not None:
                return datetime.now(UTC) + timedelta(seconds=self._direction * seconds)
            return EPOCH + timedelta(milliseconds=read_time(value, "", "UTC"))
        except (Invalid, OverflowError) as error:
            self.fail(f"{error}, or a duration like 2h")


class Label(click.ParamType[str]):
    """`name:value`, as the API has it. `name=value` is what many fingers type."""

    name = "name:value"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not (parts := re.fullmatch(r"([^:=]+)[:=](.*)", value, re.DOTALL)):
            self.fail(f"{value!r} is not a label; write one like team:sales")
        return f"{parts[1]}:{parts[2]}"
