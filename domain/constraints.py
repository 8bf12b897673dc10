"""Limits on single values, such as a range or a length.

Each constraint's `fault` method returns the message for a value that breaks it, or None.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from domain.names import JOB_ID, NAME

YEAR_SECONDS = 366 * 24 * 3600


def show_value(value: object) -> str:
    """Returns a caller's value as JSON text that is short enough to quote in an error message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
    text = text.encode(errors="replace").decode()
    return text if len(text) <= 70 else f"{text[:70]}…"


@dataclass(frozen=True)
class Range:
    """Allows a number from `minimum` to `maximum`, both included."""

    minimum: float
    maximum: float
    _noun: ClassVar[str] = "a number"

    def fault(self, value: Any) -> str | None:
        if type(value) in (int, float) and self.minimum <= value <= self.maximum:
            return None
        return self._message(value)

    def _message(self, value: object) -> str:
        return (
            f"{show_value(value)} is not allowed; write {self._noun}"
            f" from {self.minimum:,} to {self.maximum:,}"
        )


class IntegerRange(Range):
    """Allows a whole number in the range. 3.0 counts as whole."""

    _noun = "a whole number"

    def fault(self, value: Any) -> str | None:
        return super().fault(value) or (self._message(value) if value % 1 else None)


class SecondsRange(Range):
    """Limits a duration. The bounds and the value to check are in seconds, as in the API."""

    _noun = "a number of seconds"


@dataclass(frozen=True)
class Length:
    """Limits the number of characters in a text, and forbids NUL, which Postgres cannot store."""

    maximum: int | None = None
    allow_empty: bool = True

    def fault(self, text: str) -> str | None:
        if self.maximum is not None and len(text) > self.maximum:
            return f"{len(text):,} characters is over the limit of {self.maximum:,}"
        if not (text or self.allow_empty):
            return "this is empty; write some text, or leave the field out"
        if "\0" in text:
            return "text cannot hold a NUL character; remove it"
        return None


@dataclass(frozen=True)
class Pattern:
    """Allows a text that matches `regex` in full. `rule` says the same in words."""

    regex: re.Pattern[str]
    rule: str

    def fault(self, value: object) -> str | None:
        if isinstance(value, str) and self.regex.fullmatch(value):
            return None
        return f"{show_value(value)} is not allowed; write {self.rule}"


_FIRST_CHARACTER = "beginning with a letter or a digit"
VALID_NAME = Pattern(NAME, f"1 to 64 letters, digits, '_' and '-', {_FIRST_CHARACTER}")
VALID_JOB_ID = Pattern(
    JOB_ID, f"1 to 128 letters, digits, '.', '_', ':' and '-', {_FIRST_CHARACTER}"
)


@dataclass(frozen=True)
class ListOf:
    """Limits the length of a list. Whoever walks the list applies `item` to each element."""

    item: "Constraint | None" = None
    max_items: int | None = None

    def fault(self, items: list[Any] | tuple[Any, ...]) -> str | None:
        if self.max_items is not None and len(items) > self.max_items:
            return f"{len(items):,} items is over the limit of {self.max_items:,}"
        return None


@dataclass(frozen=True)
class MapOf:
    """Limits the size of a map of texts. Whoever walks the map applies `key` and `value`."""

    key: Length = Length()
    value: Length = Length()
    max_pairs: int | None = None

    def fault(self, pairs: dict[str, Any]) -> str | None:
        if self.max_pairs is not None and len(pairs) > self.max_pairs:
            return f"{len(pairs):,} pairs is over the limit of {self.max_pairs}"
        return None


Constraint: TypeAlias = Range | Length | Pattern | ListOf | MapOf
