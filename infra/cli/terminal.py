"""Writing to the terminal. Everything passes through here, so that tenants' text stays text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

import click
import msgspec
from rich.cells import cell_len

_COLOURS = {
    **dict.fromkeys(("active", "succeeded"), "green"),
    **dict.fromkeys(("failed", "timed_out", "lost"), "red"),
    **dict.fromkeys(("paused", "retrying"), "yellow"),
    "running": "cyan",
}
_COLOURED_COLUMNS = ("STATUS", "LAST RUN")
# Not printable by Python's rule, yet ordinary spelling in Persian, Hindi and emoji.
_JOINERS = "\u200c\u200d"
_MAX_CELL_LENGTH = 60

# Cached, because msgspec evaluates a class's annotations on every call.
_fields_of = cache(msgspec.structs.fields)


def line(text: str) -> str:
    """With line breaks, escape sequences and direction marks spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in text)


def block(text: str, indent: int) -> str:
    """Later lines are indented, so that none can pass for a line of ours."""
    lines = text.replace("\r\n", "\n").rstrip("\n").expandtabs(4).split("\n")
    return ("\n" + " " * indent).join(map(line, lines))


def say(text: str = "", colour: str | None = None) -> None:
    click.secho(line(text), fg=colour, reset=colour is not None)


def note(text: str) -> None:
    """For the person, not for the pipe."""
    click.echo(line(text), err=True)


def shorten(text: str | None) -> str:
    text = " ".join((text or "").split())
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…"


def format_time(at: datetime | None) -> str:
    return "-" if at is None else f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line for each row, whatever the terminal's width, so that `grep` works."""
    cells = [[line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    click.secho("  ".join(map(str.ljust, headings, widths)).rstrip(), bold=True)
    for row in cells:
        padded = (
            (_coloured(cell) if heading in _COLOURED_COLUMNS else cell)
            + " " * (width - cell_len(cell))
            for heading, cell, width in zip(headings, row, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())


def details(values: Mapping[str, object]) -> None:
    """Names and values in two columns. What is empty is left out."""
    shown = {name: str(value) for name, value in values.items() if value not in (None, "", "-")}
    width = max(map(len, shown)) + 2
    for name, value in shown.items():
        click.echo(click.style(name.ljust(width), bold=True) + block(value, width))


def print_json(value: object, *, one_line: bool = False) -> None:
    text = msgspec.json.format(msgspec.json.encode(as_api_json(value)), indent=0 if one_line else 2)
    # Only a string can hold what is not printable, and there an escape means the same.
    click.echo(
        "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text.decode())
    )


def compact(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def as_api_json(value: object) -> object:
    """The client's answers as the API writes them."""
    match value:
        case msgspec.Struct():
            fields = _fields_of(type(value))
            return {each.encode_name: as_api_json(getattr(value, each.name)) for each in fields}
        case dict():
            return {name: as_api_json(each) for name, each in value.items()}
        case list():
            return [as_api_json(each) for each in value]
        case datetime():
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value


def _coloured(word: str) -> str:
    return click.style(word, fg=_COLOURS[word]) if word in _COLOURS else word
