"""The base classes of the API's schemas, and the flattening of their errors.

A schema's docstring, and its `example` attribute, go into the OpenAPI document. So a note that is
meant only for readers of the code is written as a comment.
"""

import contextlib
from functools import cache, cached_property
from typing import Any

import marshmallow
from marshmallow import ValidationError, fields

from domain.constraints import show_value
from domain.errors import Invalid
from infra.web.protocol.fields import MAX_FAULTS, Flag, Number, suggestion


class Schema(marshmallow.Schema):
    """A schema that rejects an unknown field and suggests the closest known name."""

    class Meta:
        unknown = marshmallow.EXCLUDE

    # The read-only fields, which a request may contain and which are not loaded.
    ignored: frozenset[str] = frozenset()

    @cached_property
    def writable(self) -> list[str]:
        """The API's names of the fields that a request can set."""
        return [field.data_key or name for name, field in self.load_fields.items()]

    @cached_property
    def _known(self) -> frozenset[str]:
        return self.ignored.union(self.writable)

    @cached_property
    def _matter_when_absent(self) -> frozenset[str]:
        """The API's names of the fields that are required or that load a default."""
        return frozenset(
            field.data_key or name
            for name, field in self.load_fields.items()
            if field.required or field.load_default is not marshmallow.missing
        )

    def load(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError(f"{show_value(data)} is not an object; write it in {{ }}")
        if not self._known.issuperset(data):
            unknown = [name for name in data if name not in self._known][:MAX_FAULTS]
            messages = {name[:80]: [self.unknown_field(name)] for name in unknown}
            # `validate` builds nothing, so a misspelt field is not also reported as an omission.
            raise ValidationError([messages, self.validate(data)])
        # With `partial`, marshmallow skips the absent fields, which are most of a typical job's.
        may_skip_absent = self._matter_when_absent <= data.keys()
        return super().load(data, partial=may_skip_absent)

    def unknown_field(self, name: str) -> str:
        """Returns the error message for a field that the schema does not have."""
        return f"{show_value(name)} is not known here; {suggestion(name, self.writable)}"


class Query(Schema):
    """A schema for a query string, where every value is text and a list is a repeated parameter."""

    def load(self, data: Any, **_: Any) -> Any:
        typed = dict(data)
        for name, field in self.load_fields.items():
            if (key := field.data_key or name) in data:
                typed[key] = _parse_parameter(key, data[key], field)
        return super().load(typed)


def _parse_parameter(name: str, value: str | list[str], field: fields.Field[Any]) -> object:
    """Converts text to the JSON type that the field takes. The field rejects what does not fit."""
    if isinstance(field, fields.List):
        texts = value if isinstance(value, list) else [value]
        return [_parse_parameter(name, text, field.inner) for text in texts]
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
    """Returns the schema's shared instance. Building one costs three times as much as a load."""
    return schema()


def faults(error: ValidationError) -> list[tuple[str, str]]:
    """Returns the first 20 of the error's messages, each with the dotted path of its field."""
    found: list[tuple[str, str]] = []

    def collect(path: tuple[str, ...], messages: object) -> None:
        if isinstance(messages, dict):
            for key, inner in messages.items():
                collect(path if key == "_schema" else (*path, str(key)), inner)
        elif isinstance(messages, list):
            for inner in messages:
                collect(path, inner)
        elif isinstance(messages, Invalid):
            # A fault that the domain found names its field from the top of the body.
            found.append((messages.field, str(messages)))
        else:
            found.append((".".join(path), str(messages)))

    collect((), error.messages)
    return found[:MAX_FAULTS]
