"""What makes a job valid: the limits on each field, and the rules that span several fields.

A field's limit is declared with the field (see `fields.py`). A `Schedule` is checked as it is
built, by `domain/schedule/`. Rules that need the time or the stored job are in `lifecycle.py`.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from domain.constraints import Constraint, Length, ListOf, MapOf, SecondsRange
from domain.errors import Invalid, TooLarge
from domain.job.definition import NO_PAYLOAD, Definition, OnFailure, Payload
from domain.job.fields import fields_of
from domain.job.http_rules import http_target_faults
from domain.job.target import HttpTarget
from domain.times import to_seconds

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_PAYLOAD_DEPTH = 100
MAX_KEY_LENGTH = 255
VALID_IDEMPOTENCY_KEY = Length(MAX_KEY_LENGTH, allow_empty=False)

_JSON_ESCAPE = re.compile(rb"\\.")
# Turns an opening bracket into the signed byte 1, and a closing one into -1.
_BRACKET_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def job_faults(
    values: Mapping[str, Any], payload: Payload = NO_PAYLOAD, idempotency_key: str | None = None
) -> Iterator[Invalid]:
    """Yields every fault of a job, each with the dotted path that the API uses for the field.

    `values` maps the names of `Definition`'s fields to their values. Any may be missing, so the
    rest of a job can still be checked when some of its fields could not be read.
    """
    if fault := payload_fault(payload):
        yield fault
    yield from _field_faults(Definition, values, "")
    if idempotency_key is not None:
        yield from _value_faults(VALID_IDEMPOTENCY_KEY, idempotency_key, "idempotency_key")
    target, on_failure = values.get("target"), values.get("on_failure")
    if isinstance(target, HttpTarget):
        yield from http_target_faults(target, payload, "target")
    if isinstance(on_failure, OnFailure) and isinstance(on_failure.notify, HttpTarget):
        yield from http_target_faults(on_failure.notify, NO_PAYLOAD, "on_failure.notify")
    for name in values.get("labels", ()):
        if ":" in name:
            yield Invalid(
                f"labels.{name}",
                "a filter could not tell this name from a value; leave out the colon",
            )


def payload_fault(payload: Payload) -> Invalid | None:
    """Returns the fault of a payload that is too large or too deep, or None."""
    if too_large := payload_size_fault(len(payload)):
        return too_large
    if _is_too_deep(payload):
        return Invalid("payload", f"it is nested over {MAX_PAYLOAD_DEPTH} levels deep; flatten it")
    return None


def payload_size_fault(size: int) -> TooLarge | None:
    """Returns the fault of a payload of `size` bytes, or None if that size is allowed."""
    if size <= MAX_PAYLOAD_BYTES:
        return None
    return TooLarge(
        "payload",
        f"{size:,} bytes is over the limit of {MAX_PAYLOAD_BYTES // 1024} KiB;"
        " store the data elsewhere and send a reference to it",
    )


def _field_faults(
    struct_type: type[Struct], values: Mapping[str, Any], prefix: str
) -> Iterator[Invalid]:
    """Yields a fault for each value, at any depth, that breaks its field's declared constraint."""
    for field in fields_of(struct_type):
        value = values.get(field.name)
        if value is None or value is field.default:
            continue
        if constraint := field.declaration.constraint:
            yield from _value_faults(constraint, value, prefix + field.api_name)
        elif field.is_nested and isinstance(value, Struct):
            yield from _field_faults(type(value), asdict(value), f"{prefix}{field.api_name}.")


def _value_faults(constraint: Constraint, value: Any, path: str) -> Iterator[Invalid]:
    if isinstance(constraint, SecondsRange):
        value = to_seconds(value)
    if message := constraint.fault(value):
        yield Invalid(path, message)
    elif isinstance(constraint, ListOf) and constraint.item:
        for index, item in enumerate(value):
            yield from _value_faults(constraint.item, item, f"{path}.{index}")
    elif isinstance(constraint, MapOf):
        for name, text in value.items():
            if message := constraint.key.fault(name) or constraint.value.fault(text):
                yield Invalid(f"{path}.{name[:80]}", message)


def _is_too_deep(payload: Payload) -> bool:
    """Measures the nesting by counting the brackets outside strings, without parsing the JSON."""
    if payload.count(b"[") + payload.count(b"{") <= MAX_PAYLOAD_DEPTH:
        return False
    outside_strings = b"".join(_JSON_ESCAPE.sub(b"", payload).split(b'"')[::2])
    steps = memoryview(outside_strings.translate(_BRACKET_STEPS, _NOT_BRACKETS)).cast("b")
    return max(accumulate(steps), default=0) > MAX_PAYLOAD_DEPTH
