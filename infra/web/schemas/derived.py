"""Builds marshmallow fields and schemas from the field declarations in `domain/job/`."""

from functools import cache
from typing import Any, Literal, assert_never, get_args, get_origin

from marshmallow import ValidationError, fields
from msgspec import NODEFAULT, Struct

from domain.constraints import (
    Constraint,
    IntegerRange,
    Length,
    ListOf,
    MapOf,
    Pattern,
    Range,
    SecondsRange,
    show_value,
)
from domain.job.fields import Field, fields_of
from domain.job.retry import RetryPolicy
from domain.job.target import TARGET_TYPES, Target
from domain.schedule.schedule import Schedule
from domain.times import to_seconds
from infra.web.protocol.fields import (
    Choice,
    Flag,
    Integer,
    Items,
    Name,
    Nested,
    Number,
    Pairs,
    Seconds,
    Text,
    field_options,
)
from infra.web.protocol.schema import Schema, instance
from infra.web.schemas.schedules import ScheduleSchema

# A schema has its struct's name in the OpenAPI document, unless it has another one here.
_OPENAPI_NAMES: dict[type[Struct], str] = {RetryPolicy: "Retry"}
_TARGET_STRUCTS: dict[str, type[Target]] = {name: struct for struct, name in TARGET_TYPES.items()}
_TARGET_TYPE = Choice(_TARGET_STRUCTS)


def derived_fields(struct_type: type[Struct]) -> dict[str, fields.Field[Any]]:
    """Returns a marshmallow field for each of the struct's fields, under the struct's names."""
    return {field.name: _derive(field) for field in fields_of(struct_type)}


@cache
def derived_schema(struct_type: type[Struct]) -> type[Schema]:
    """Returns the schema of a struct. A target's schema also has the field `type`."""
    tag = struct_type.__struct_config__.tag
    type_field = {"type": Choice([str(tag)], required=True)} if tag else {}
    name = _OPENAPI_NAMES.get(struct_type, struct_type.__name__)
    return type(f"{name}Schema", (Schema,), type_field | derived_fields(struct_type))


class NestedStruct(Nested):
    """A JSON object, loaded as a struct. Where `null` is allowed, an empty one means the same."""

    def __init__(self, struct_type: type[Struct], description: str = "", **options: Any) -> None:
        super().__init__(derived_schema(struct_type), description, **options)
        self.struct_type = struct_type

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Struct | None:
        values = super()._deserialize(value, *arguments, **options)
        if self.allow_none and all(each is None for each in values.values()):
            return None
        return self.struct_type(**values)


class AnyTarget(fields.Field[Target]):
    """A JSON object, loaded as the type of target that its `type` names."""

    def __init__(self, description: str = "", **options: Any) -> None:
        schemas = [derived_schema(struct_type) for struct_type in TARGET_TYPES]
        super().__init__(**field_options(description, options, one_of=schemas))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Target:
        if not isinstance(value, dict):
            raise ValidationError(
                f'{show_value(value)} is not a target; write {{"type": "http", "url": "https://…"}}'
            )
        if value.get("type") is None:
            choices = ", ".join(_TARGET_STRUCTS)
            raise ValidationError({"type": [f"this is required; write one of {choices}"]})
        try:
            struct_type = _TARGET_STRUCTS[str(_TARGET_TYPE.deserialize(value["type"]))]
        except ValidationError as error:
            raise ValidationError({"type": error.messages}) from None
        values = instance(derived_schema(struct_type)).load(value)
        del values["type"]
        return struct_type(**values)


def _derive(field: Field) -> fields.Field[Any]:
    description, constraint = field.declaration.description, field.declaration.constraint
    options = _options(field)
    if constraint:
        return _constrained(constraint, description, **options)
    if field.types == tuple(TARGET_TYPES):
        return AnyTarget(description, **options)
    [value_type] = field.types
    if field.is_nested:
        return NestedStruct(value_type, description, **options)
    if value_type is Schedule:
        return Nested(ScheduleSchema, description, **options)
    if value_type is bool:
        return Flag(description, **options)
    if get_origin(value_type) is Literal:
        return Choice(get_args(value_type), description, **options)
    raise TypeError(f"the field {field.name} needs a constraint from domain/constraints.py")


def _options(field: Field) -> dict[str, Any]:
    options: dict[str, Any] = {
        "data_key": field.api_name,
        "required": field.default is NODEFAULT,
        "allow_none": field.is_nullable,
    }
    if isinstance(field.default, str | int | float) and field.default != "":
        is_duration = isinstance(field.declaration.constraint, SecondsRange)
        options["default"] = to_seconds(int(field.default)) if is_duration else field.default
    if field.declaration.example:
        options["examples"] = [field.declaration.example]
    return options


def _constrained(
    constraint: Constraint, description: str = "", **options: Any
) -> fields.Field[Any]:
    """Returns the marshmallow field that loads the kind of value which the constraint limits.

    The field applies the constraint itself. That way a message quotes the value as it was sent,
    before any rounding, and is listed together with the other fields' errors of type.
    """
    match constraint:
        case SecondsRange(minimum, maximum):
            return Seconds(description, minimum=minimum, maximum=maximum, **options)
        case IntegerRange(minimum, maximum):
            return Integer(description, minimum=minimum, maximum=maximum, **options)
        case Range(minimum, maximum):
            return Number(description, minimum=minimum, maximum=maximum, **options)
        case Length():
            return _text(constraint, description, **options)
        case Pattern():
            return Name(description, pattern=constraint, **options)
        case ListOf(item, max_items):
            assert item, "a declared list needs a constraint for its items"
            return Items(_constrained(item), description, max_items=max_items, **options)
        case MapOf(key, value, max_pairs):
            names, values = _text(key), _text(value)
            return Pairs(names, values, description, max_pairs=max_pairs, **options)
        case _:
            assert_never(constraint)


def _text(length: Length, description: str = "", **options: Any) -> Text:
    return Text(description, max_length=length.maximum, allow_empty=length.allow_empty, **options)
