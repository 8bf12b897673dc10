"""The marshmallow fields of the API. Each checks a value's type, converts it and documents it.

Limits and their messages come from `domain/constraints.py`. Other keyword arguments go to
marshmallow, except for `default` and `examples`, which only appear in the OpenAPI document: a value
that is left out stays out, and the domain's default applies.
"""

import math
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches
from typing import Any

from marshmallow import ValidationError, fields

from domain.constraints import (
    VALID_JOB_ID,
    VALID_NAME,
    IntegerRange,
    Length,
    ListOf,
    MapOf,
    Pattern,
    Range,
    SecondsRange,
    show_value,
)
from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.times import SECOND, Duration

# A word counts as a misspelling of another if they have this share of their letters in common.
_MIN_SIMILARITY = 0.7
# Above this, a float can no longer hold every whole number.
_MAX_NUMBER = 2**53
# An error response lists at most this many faults.
MAX_FAULTS = 20


def suggestion(word: str, choices: Collection[str]) -> str:
    """Returns advice for a word that is not among the choices: the closest one, or all of them."""
    word = word[:80].lower()
    near = [choice for choice in choices if len(word) > 2 and choice.startswith(word)]
    similar = get_close_matches(word, choices, cutoff=_MIN_SIMILARITY)
    near += [choice for choice in similar if _is_a_misspelling(word, choice)]
    if near:
        return f'did you mean "{near[0]}"?'
    return f"write one of {', '.join(choices)}" if choices else "leave it out"


def _is_a_misspelling(word: str, choice: str) -> bool:
    """Compares only the parts in which two names differ, so a shared `_seconds` does not count."""
    typed, real = word.split("_"), choice.split("_")
    extra = "".join(part for part in typed if part not in real)
    missing = "".join(part for part in real if part not in typed)
    if not (extra and missing):
        return True
    return SequenceMatcher(None, extra, missing).ratio() >= _MIN_SIMILARITY


def field_options(description: str, options: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    """Returns the arguments for a marshmallow field, with its documentation in `metadata`.

    apispec copies the description and the JSON Schema `keywords` from there to the OpenAPI
    document.
    """
    metadata = {name: value for name, value in keywords.items() if value is not None}
    if description:
        metadata["description"] = description
    for name in ("default", "examples"):
        if name in options:
            metadata[name] = options.pop(name)
    messages = {"required": "this field is required", "null": "null is not allowed here"}
    return {"metadata": metadata, "error_messages": messages, **options}


class Text(fields.String):
    """A string of any characters but NUL."""

    def __init__(
        self,
        description: str = "",
        *,
        max_length: int | None = None,
        allow_empty: bool = True,
        **options: Any,
    ) -> None:
        lengths = {"minLength": None if allow_empty else 1, "maxLength": max_length}
        super().__init__(**field_options(description, options, **lengths))
        self._length = Length(max_length, allow_empty)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if not isinstance(value, str):
            raise ValidationError(f"{show_value(value)} is not text; write a string in quotes")
        if message := self._length.fault(value):
            raise ValidationError(message)
        return value


class Name(fields.String):
    """A string that matches a pattern: by default, the name of a tenant, queue or topic."""

    def __init__(
        self, description: str = "", *, pattern: Pattern = VALID_NAME, **options: Any
    ) -> None:
        super().__init__(
            **field_options(description, options, pattern=f"^{pattern.regex.pattern}$")
        )
        self.pattern = pattern

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if message := self.pattern.fault(value):
            raise ValidationError(message)
        return value


class JobId(Name):
    """The id of a job, which may be longer than other names and may contain `.` and `:`."""

    def __init__(self, description: str = "", **options: Any) -> None:
        super().__init__(description, pattern=VALID_JOB_ID, **options)


class Choice(fields.String):
    """One of a fixed set of words. It is read in any letter case."""

    def __init__(self, choices: Collection[str], description: str = "", **options: Any) -> None:
        enum = [*choices, None] if options.get("allow_none") else [*choices]
        super().__init__(**field_options(description, options, enum=enum))
        self._words = {choice.lower(): choice for choice in choices}

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if isinstance(value, str) and (word := self._words.get(value.lower())):
            return word
        hint = suggestion(value if isinstance(value, str) else "", self._words.values())
        raise ValidationError(f"{show_value(value)} is not known; {hint}")


class Flag(fields.Boolean):
    """A JSON `true` or `false`. Unlike marshmallow's Boolean, it accepts no string or number."""

    def __init__(self, description: str = "", **options: Any) -> None:
        super().__init__(**field_options(description, options))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError(f"{show_value(value)} is not true or false; write one of them")
        return value


class Number(fields.Float):
    """A JSON number from `minimum` to `maximum`, both included."""

    range_type = Range

    def __init__(
        self,
        description: str = "",
        *,
        minimum: float = 0,
        maximum: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**field_options(description, options, minimum=minimum, maximum=maximum))
        self._range = self.range_type(minimum, _MAX_NUMBER if maximum is None else maximum)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if message := self._range.fault(value):
            raise ValidationError(message)
        return value


class Integer(Number):
    """A whole number, which may be written as `3.0`."""

    range_type = IntegerRange

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int:
        return int(super()._deserialize(value))


class Seconds(Number):
    """A number of seconds, loaded as a `Duration`. `minimum` and `maximum` are in seconds."""

    range_type = SecondsRange

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Duration:
        return milliseconds(super()._deserialize(value))


def milliseconds(seconds: float) -> Duration:
    """Converts seconds to a `Duration`, rounding up so that nothing is early.

    The error of floating point is removed first, so that 1.1 seconds is 1100 ms and not 1101.
    """
    return math.ceil(round(seconds * SECOND, 3))


class Time(fields.String):
    """An RFC 3339 time, loaded as an `Instant`."""

    def __init__(self, description: str = "", **options: Any) -> None:
        super().__init__(**field_options(description, options, format="date-time"))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if not isinstance(value, str):
            raise ValidationError(
                f'{show_value(value)} is not a time; write "2027-01-04T08:00:00Z"'
            )
        try:
            return parse_instant(value, "time")
        except Invalid as error:
            raise ValidationError(str(error)) from None


class Items(fields.List[Any]):
    """A list, loaded as a tuple. Its length is checked before any item is loaded."""

    def __init__(
        self,
        item: fields.Field[Any],
        description: str = "",
        *,
        max_items: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(item, **field_options(description, options, maxItems=max_items))
        self._limit = ListOf(max_items=max_items)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(value, list):
            raise ValidationError(f"{show_value(value)} is not a list; write it in [ ]")
        if message := self._limit.fault(value):
            raise ValidationError(message)
        return tuple(super()._deserialize(value, *arguments, **options))


class Pairs(fields.Dict):
    """A JSON object whose values are all strings, such as labels or headers."""

    def __init__(
        self,
        names: Text,
        values: Text,
        description: str = "",
        *,
        max_pairs: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            values=values, **field_options(description, options, maxProperties=max_pairs)
        )
        self._names, self._values, self._limit = names, values, MapOf(max_pairs=max_pairs)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> dict[str, str]:
        if not isinstance(value, dict):
            raise ValidationError(
                f'{show_value(value)} is not an object; write {{"name": "value"}}'
            )
        if message := self._limit.fault(value):
            raise ValidationError(message)
        messages = {}
        for name, text in value.items():
            try:
                self._names.deserialize(name)
                self._values.deserialize(text)
            except ValidationError as error:
                messages[name[:80]] = error.messages
                if len(messages) == MAX_FAULTS:
                    break
        if messages:
            raise ValidationError(messages)
        return value


class Nested(fields.Nested):
    """A JSON object with a schema of its own."""

    def __init__(self, schema: Any, description: str = "", **options: Any) -> None:
        super().__init__(schema, **field_options(description, options))

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._deserialize(value, *arguments, **options)
        except Invalid as fault:
            # marshmallow goes on to the other fields only after an error of its own.
            raise ValidationError([fault]) from None
