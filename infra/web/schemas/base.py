"""The bases of the API's schemas, and how their complaints reach the caller."""

import contextlib
from functools import cache, cached_property
from typing import Any

import marshmallow
from marshmallow import ValidationError, fields

from infra.web.schemas.fields import Flag, Number, shown, suggestion

_MOST_FAULTS = 20


class Schema(marshmallow.Schema):
    """Refuses an unknown field, with the nearest name, and ignores a read-only one."""

    ignored: frozenset[str] = frozenset()

    @cached_property
    def writable(self) -> list[str]:
        return [field.data_key or name for name, field in self.load_fields.items()]

    @cached_property
    def _known(self) -> frozenset[str]:
        return self.ignored.union(self.writable)

    def load(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError(f"{shown(data)} is not an object; write it in {{ }}")
        if not self._known.issuperset(data):
            unknown = [name for name in data if name not in self._known][:_MOST_FAULTS]
            raise ValidationError({name[:80]: [self._unknown(name)] for name in unknown})
        return super().load(data, unknown=marshmallow.EXCLUDE)

    def _unknown(self, name: str) -> str:
        return f"{shown(name)} is not known here; {suggestion(name, self.writable)}"


class Query(Schema):
    """A query string, in which every value comes as text. A list is a repeated parameter."""

    def load(self, data: Any, **_: Any) -> Any:
        typed = dict(data)
        for name, field in self.load_fields.items():
            if (key := field.data_key or name) in data:
                typed[key] = _typed(key, data[key], field)
        return super().load(typed)


def _typed(name: str, value: str | list[str], field: fields.Field[Any]) -> object:
    if isinstance(field, fields.List):
        texts = value if isinstance(value, list) else [value]
        return [_typed(name, text, field.inner) for text in texts]
    if isinstance(value, list):
        raise ValidationError({name: ["this parameter is repeated; give it once"]})
    if isinstance(field, Flag):
        return {"true": True, "1": True, "false": False, "0": False}.get(value.lower(), value)
    if isinstance(field, Number):
        with contextlib.suppress(ValueError):
            return int(value) if value.isdecimal() else float(value)
    return value


@cache
def instance(schema: type[marshmallow.Schema]) -> marshmallow.Schema:
    """Building a schema costs three times what loading with it does."""
    return schema()


def faults(error: ValidationError) -> list[tuple[str, str]]:
    """The first few complaints, each as a dotted path and a message."""
    found: list[tuple[str, str]] = []

    def collect(path: tuple[str, ...], messages: object) -> None:
        if isinstance(messages, dict):
            for key, inner in messages.items():
                collect(path if key == "_schema" else (*path, str(key)), inner)
        elif isinstance(messages, list):
            for inner in messages:
                collect(path, inner)
        else:
            found.append((".".join(path), str(messages)))

    collect((), error.messages)
    return found[:_MOST_FAULTS]
