"""How the fields of a job's definition are declared.

Each field of `Definition`, and of the structs inside it, is annotated with `Public` or `Masked`:

    timeout: Annotated[Duration, Public("For each attempt.", SecondsRange(1, 3600))] = MINUTE

Validation, the API's schemas and responses, the OpenAPI document, the list of a job's changes and
the copy that goes to the read side are all derived from that one declaration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from msgspec import NODEFAULT, Struct, structs

from domain.constraints import Constraint, SecondsRange
from domain.schedule.schedule import Schedule

S = TypeVar("S", bound=Struct)


@dataclass(frozen=True)
class Declaration:
    """What `Public` and `Masked` share. `description` and `example` go into the API reference."""

    description: str = ""
    constraint: Constraint | None = None
    example: str | None = None


class Public(Declaration):
    """Declares a field that is no secret, so the read side (Kafka, ClickHouse) may store it."""


@dataclass(frozen=True, kw_only=True)
class Masked(Declaration):
    """Declares a field that may hold a secret. The read side gets only `mask(value)`."""

    mask: Callable[[Any], Any]


@dataclass(frozen=True)
class Field:
    """One declared field of a struct."""

    name: str
    # The field's name in the API, where a duration's name ends in `_seconds`.
    api_name: str
    # The types that the value may have, apart from None. Only a union has more than one.
    types: tuple[Any, ...]
    is_nullable: bool
    # `msgspec.NODEFAULT` if the field is required.
    default: Any
    declaration: Declaration
    # Whether the value is a struct with declared fields of its own. A `Schedule` has none: it is
    # declared as a whole, and `domain/schedule/` checks it.
    is_nested: bool


@cache
def fields_of(struct_type: type[Struct]) -> tuple[Field, ...]:
    """Returns the struct's fields in order. Raises TypeError if one is not declared."""
    return tuple(_read_field(struct_type, info) for info in structs.fields(struct_type))


def default_of(info: structs.FieldInfo) -> Any:
    """Returns a struct field's default value, or `msgspec.NODEFAULT` if it has none."""
    return info.default if info.default_factory is NODEFAULT else info.default_factory()


def masked(struct: S) -> S:
    """Returns the struct as the read side may see it, with every `Masked` field masked."""
    changes = {
        name: mask(value)
        for name, mask in _masks_of(type(struct))
        if (value := getattr(struct, name)) is not None
    }
    return structs.replace(struct, **changes) if changes else struct


@cache
def _masks_of(struct_type: type[Struct]) -> list[tuple[str, Callable[[Any], Any]]]:
    """Returns the name and the masking function of each field that is or contains a secret."""
    masks = []
    for field in fields_of(struct_type):
        if isinstance(field.declaration, Masked):
            masks.append((field.name, field.declaration.mask))
        elif field.is_nested and any(map(_masks_of, field.types)):
            masks.append((field.name, masked))
    return masks


def _read_field(struct_type: type[Struct], info: structs.FieldInfo) -> Field:
    place = f"{struct_type.__name__}.{info.name}"
    match get_args(info.type) if get_origin(info.type) is Annotated else ():
        case (annotation, Public() | Masked() as declaration):
            pass
        case _:
            raise TypeError(f"{place} must be annotated with Public(...) or Masked(...)")
    is_union = get_origin(annotation) in (Union, UnionType)
    choices = get_args(annotation) if is_union else (annotation,)
    types = tuple(choice for choice in choices if choice is not NoneType)
    is_nested = all(map(_is_struct, types))
    if not is_nested and _contains_struct(annotation):
        raise TypeError(f"{place} mixes structs into another type, where masking would miss them")
    is_duration = isinstance(declaration.constraint, SecondsRange)
    return Field(
        name=info.name,
        api_name=f"{info.name}_seconds" if is_duration else info.name,
        types=types,
        is_nullable=NoneType in choices,
        default=default_of(info),
        declaration=declaration,
        is_nested=is_nested and types != (Schedule,),
    )


def _is_struct(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


def _contains_struct(annotation: object) -> bool:
    return _is_struct(annotation) or any(map(_contains_struct, get_args(annotation)))
