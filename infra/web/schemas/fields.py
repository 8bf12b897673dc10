"""The API's kinds of value. Each checks, converts, and describes itself for OpenAPI.

Keyword arguments beyond a field's own are marshmallow's, but for `default`, which only documents:
a value that is left out stays out, and the domain's default applies.
"""

import json
import math
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches
from typing import Any

from marshmallow import ValidationError, fields

from domain.errors import Invalid
from domain.names import JOB_ID, NAME
from domain.schedule.instants import parse_instant
from domain.times import SECOND, Duration

YEAR_SECONDS = 366 * 24 * 3600
MOST_LABELS, LONGEST_LABEL_NAME, LONGEST_LABEL_VALUE = 32, 64, 255
# The share of their letters that a word and its misspelling have in common.
_ALIKE = 0.7


def shown(value: object) -> str:
    """A caller's value, short enough for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
    text = text.encode(errors="replace").decode()
    return text if len(text) <= 70 else f"{text[:70]}…"


def suggestion(word: str, choices: Collection[str]) -> str:
    """What to write in place of a word that is not among the choices."""
    word = word[:80].lower()
    near = [choice for choice in choices if len(word) > 2 and choice.startswith(word)]
    alike = get_close_matches(word, choices, cutoff=_ALIKE)
    near += [choice for choice in alike if _is_a_misspelling(word, choice)]
    if near:
        return f'did you mean "{near[0]}"?'
    return f"write one of {', '.join(choices)}" if choices else "leave it out"


def _is_a_misspelling(word: str, choice: str) -> bool:
    """A part that both have, such as `_seconds`, does not make two names alike."""
    typed, real = word.split("_"), choice.split("_")
    extra = "".join(part for part in typed if part not in real)
    missing = "".join(part for part in real if part not in typed)
    return not (extra and missing) or SequenceMatcher(None, extra, missing).ratio() >= _ALIKE


def described(meaning: str, options: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    """A field's arguments, with its meaning and JSON Schema keywords where apispec reads them."""
    metadata = {name: value for name, value in keywords.items() if value is not None}
    if meaning:
        metadata["description"] = meaning
    for name in ("default", "examples"):
        if name in options:
            metadata[name] = options.pop(name)
    messages = {"required": "this field is required", "null": "null is not allowed here"}
    return {"metadata": metadata, "error_messages": messages, **options}


class Text(fields.String):
    def __init__(
        self, meaning: str = "", *, least: int = 0, most: int | None = None, **options: Any
    ) -> None:
        super().__init__(**described(meaning, options, minLength=least or None, maxLength=most))
        self._least, self._most = least, most

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if not isinstance(value, str):
            raise ValidationError(f"{shown(value)} is not text; write a string in quotes")
        if self._most is not None and len(value) > self._most:
            raise ValidationError(f"{len(value):,} characters is over the limit of {self._most:,}")
        if len(value) < self._least:
            raise ValidationError("this is empty; write some text, or leave the field out")
        if "\0" in value:
            raise ValidationError("text cannot hold a NUL character; remove it")
        return value


class Name(fields.String):
    """Of a tenant, a queue or a topic."""

    pattern = NAME
    rule = "1 to 64 letters, digits, '_' and '-'"

    def __init__(self, meaning: str = "", **options: Any) -> None:
        super().__init__(**described(meaning, options, pattern=f"^{self.pattern.pattern}$"))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if not (isinstance(value, str) and self.pattern.fullmatch(value)):
            raise ValidationError(
                f"{shown(value)} is not allowed; write {self.rule},"
                " beginning with a letter or a digit"
            )
        return value


class JobId(Name):
    pattern = JOB_ID
    rule = "1 to 128 letters, digits, '.', '_', ':' and '-'"


class Choice(fields.String):
    """One of a few words, in any letter case."""

    def __init__(self, choices: Collection[str], meaning: str = "", **options: Any) -> None:
        enum = [*choices, None] if options.get("allow_none") else [*choices]
        super().__init__(**described(meaning, options, enum=enum))
        self._words = {choice.lower(): choice for choice in choices}

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if isinstance(value, str) and (word := self._words.get(value.lower())):
            return word
        hint = suggestion(value if isinstance(value, str) else "", self._words.values())
        raise ValidationError(f"{shown(value)} is not known; {hint}")


class Flag(fields.Boolean):
    def __init__(self, meaning: str = "", **options: Any) -> None:
        super().__init__(**described(meaning, options))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError(f"{shown(value)} is not true or false; write one of them")
        return value


class Number(fields.Float):
    kind = "a number"

    def __init__(
        self, meaning: str = "", *, least: float = 0, most: float | None = None, **options: Any
    ) -> None:
        super().__init__(**described(meaning, options, minimum=least, maximum=most))
        self._least, self._most = least, 2**53 if most is None else most

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if type(value) not in (int, float) or not self._least <= value <= self._most:
            raise self._refusal(value)
        return value

    def _refusal(self, value: object) -> ValidationError:
        return ValidationError(
            f"{shown(value)} is not allowed; write {self.kind}"
            f" from {self._least:,} to {self._most:,}"
        )


class Whole(Number):
    kind = "a whole number"

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int:
        if super()._deserialize(value) != int(value):
            raise self._refusal(value)
        return int(value)


class Seconds(Number):
    """Seconds outside, milliseconds inside. `least` and `most` are seconds."""

    kind = "a number of seconds"

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Duration:
        return milliseconds(super()._deserialize(value))


def milliseconds(seconds: float) -> Duration:
    """Rounded up, so that nothing is early; but 1.1 s is 1100 ms, whatever floats make of it."""
    return math.ceil(round(seconds * SECOND, 3))


def seconds(duration: Duration) -> float:
    return duration / SECOND if duration % SECOND else duration // SECOND


class Time(fields.String):
    """RFC 3339 outside, an `Instant` inside."""

    def __init__(self, meaning: str = "", **options: Any) -> None:
        super().__init__(**described(meaning, options, format="date-time"))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if not isinstance(value, str):
            raise ValidationError(f'{shown(value)} is not a time; write "2027-01-04T08:00:00Z"')
        try:
            return parse_instant(value, "time")
        except Invalid as refusal:
            raise ValidationError(str(refusal)) from None


class Label(Text):
    """A filter: `name:value` outside, a pair inside."""

    def __init__(
        self, meaning: str = "Only jobs with this label, as `name:value`.", **options: Any
    ):
        super().__init__(meaning, most=LONGEST_LABEL_NAME + 1 + LONGEST_LABEL_VALUE, **options)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        name, colon, text = super()._deserialize(value).partition(":")
        if not (name and colon):
            raise ValidationError(f'{shown(value)} is not a label; write "name:value"')
        return name, text


class Items(fields.List[Any]):
    """A list, whose length is checked before its items are."""

    def __init__(
        self, item: fields.Field[Any], meaning: str = "", *, most: int | None = None, **options: Any
    ) -> None:
        super().__init__(item, **described(meaning, options, maxItems=most))
        self._most = most

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        self.check_length(value)
        return tuple(super()._deserialize(value, *arguments, **options))

    def check_length(self, value: object) -> None:
        if not isinstance(value, list):
            raise ValidationError(f"{shown(value)} is not a list; write it in [ ]")
        if self._most is not None and len(value) > self._most:
            raise ValidationError(f"{len(value):,} items is over the limit of {self._most:,}")


class Pairs(fields.Dict):
    """An object of texts."""

    def __init__(
        self,
        names: Text,
        values: Text,
        meaning: str = "",
        *,
        most: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(values=values, **described(meaning, options, maxProperties=most))
        self._names, self._values, self._most = names, values, most

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> dict[str, str]:
        if not isinstance(value, dict):
            raise ValidationError(f'{shown(value)} is not an object; write {{"name": "value"}}')
        if self._most is not None and len(value) > self._most:
            raise ValidationError(f"{len(value):,} pairs is over the limit of {self._most}")
        for name, text in value.items():
            try:
                self._names.deserialize(name)
                self._values.deserialize(text)
            except ValidationError as error:
                raise ValidationError({name[:80]: error.messages}) from None
        return value


class Inner(fields.Nested):
    """An object with a schema of its own."""

    def __init__(self, schema: Any, meaning: str = "", **options: Any) -> None:
        super().__init__(schema, **described(meaning, options))
