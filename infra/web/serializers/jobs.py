"""Turns a job into a response body.

The definition's part is derived from the schema that loads it. marshmallow's own `dump` is not
used, because it is several times slower and every write responds with a job.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

from marshmallow import fields
from msgspec import Raw, Struct
from msgspec.structs import asdict

from commands.requests import Written
from domain.job.definition import Definition
from domain.job.job import Job
from domain.job.target import HttpTarget, Target, masked_headers, type_of
from domain.schedule.schedule import Schedule
from domain.times import Instant, format_instant, to_seconds
from infra.web.protocol.fields import Integer, Items, Nested, Number, Seconds
from infra.web.protocol.schema import instance
from infra.web.schemas.derived import AnyTarget, NestedStruct, derived_fields
from infra.web.schemas.schedules import LocalTime, ScheduleSchema

# Turns a field's value into its JSON value. None stands for a value that needs no conversion.
_Converter: TypeAlias = Callable[[Any], Any] | None


def serialize_job(written: Written) -> dict[str, Any]:
    body = serialize_job_without_payload(written.job, written.next_run_at)
    body["payload"] = Raw(written.payload)
    return body


def serialize_job_without_payload(job: Job, next_run_at: Instant | None) -> dict[str, Any]:
    return {
        "tenant": job.tenant,
        "id": job.id,
        "version": job.version,
        "status": job.status,
        "paused_reason": job.paused_reason,
        **serialize_pause_terms(job),
        "outcome": job.outcome,
        "next_run_at": None if next_run_at is None else format_instant(next_run_at),
        **serialize_definition(job.definition),
        "idempotency_key": job.idempotency_key,
        "created_at": format_instant(job.created_at),
        "updated_at": format_instant(job.updated_at),
    }


def serialize_pause_terms(job: Job) -> dict[str, Any]:
    until = job.paused_until
    return {"paused_until": until and format_instant(until), "pause_note": job.pause_note}


def serialize_definition(definition: Definition) -> dict[str, Any]:
    """Returns every field of the definition under its API name, with header values masked."""
    return _serialize_struct(definition)


def _serialize_struct(struct: Struct) -> dict[str, Any]:
    body = {}
    for name, api_name, convert in _struct_converters(type(struct)):
        value = getattr(struct, name)
        body[api_name] = convert(value) if convert and value is not None else value
    return body


def _serialize_target(target: Target) -> dict[str, Any]:
    body = {"type": type_of(target), **_serialize_struct(target)}
    if isinstance(target, HttpTarget):
        body["headers"] = masked_headers(target.headers)
    return body


def _serialize_schedule(schedule: Schedule) -> dict[str, Any]:
    """Returns only the fields that are set, unlike the other parts of a definition."""
    values = asdict(schedule)
    exceptions = [*schedule.except_dates, *map(format_instant, schedule.except_instants)]
    values["exceptions"], values["jitter"] = exceptions or None, schedule.jitter or None
    values["on_closed_day"] = schedule.calendar and schedule.on_closed_day
    return {
        api_name: convert(value) if convert else value
        for name, api_name, convert in _SCHEDULE_CONVERTERS
        if (value := values[name]) is not None
    }


@cache
def _struct_converters(struct_type: type[Struct]) -> list[tuple[str, str, _Converter]]:
    return _converters(derived_fields(struct_type))


def _converters(schema_fields: dict[str, fields.Field[Any]]) -> list[tuple[str, str, _Converter]]:
    """Returns each field's name in the domain, its name in the API, and its converter."""
    return [
        (name, field.data_key or name, _converter(field)) for name, field in schema_fields.items()
    ]


def _converter(field: fields.Field[Any]) -> _Converter:
    match field:
        case Seconds():
            return to_seconds
        case Number() if not isinstance(field, Integer):
            return _without_zero_fraction
        case LocalTime():
            return format_instant
        case Items():
            item = _converter(field.inner)
            return partial(_convert_each, item) if item else list
        case AnyTarget():
            return _serialize_target
        case NestedStruct():
            return _serialize_struct
        case Nested() if field.nested is ScheduleSchema:
            return _serialize_schedule
    return None


def _convert_each(convert: Callable[[Any], Any], items: tuple[Any, ...]) -> list[Any]:
    return [convert(item) for item in items]


def _without_zero_fraction(number: float) -> float:
    return int(number) if number % 1 == 0 else number


_SCHEDULE_CONVERTERS = _converters(instance(ScheduleSchema).fields)
