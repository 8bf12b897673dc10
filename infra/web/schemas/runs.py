"""The schemas of a run, and of the commands that add or change runs."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, get_args

from marshmallow import ValidationError, validates
from marshmallow.fields import Field

from commands.requests import PayloadSource
from domain.job.validation import payload_fault
from domain.run.public import PUBLIC_FIELDS, PublicField
from domain.run.run import Trigger
from infra.web.protocol.fields import (
    Choice,
    Flag,
    Integer,
    JobId,
    Number,
    Text,
    Time,
)
from infra.web.protocol.schema import Schema
from infra.web.schemas.jobs import Payload
from infra.web.schemas.parameters import FilterSchema, RangeSchema

_FIELD_TYPES: dict[type, Callable[..., Field[Any]]] = {
    str: Text,
    bool: Flag,
    int: Integer,
    float: Number,
    datetime: Time,
}


def _field(public: PublicField) -> Field[Any]:
    kind = public.kind
    make = partial(Choice, kind) if isinstance(kind, tuple) else _FIELD_TYPES[kind]
    return make(public.meaning, required=True, allow_none=public.is_nullable)


class RunSchema(Schema):
    class Meta:
        include: ClassVar = {name: _field(public) for name, public in PUBLIC_FIELDS.items()}


class TriggerSchema(Schema):
    payload = Payload("This run, with its retries, has this payload instead of the job's.")

    @validates("payload")
    def _check(self, payload: bytes, **_: Any) -> None:
        if fault := payload_fault(payload):
            raise ValidationError([fault])


class RunPayloadSchema(Schema):
    payload = Payload("Byte for byte as it was written.", required=True, allow_none=True)
    source = Choice(get_args(PayloadSource), "Where the payload came from.", required=True)
    job_version = Integer(
        "The version that had it, if the source is `job`.", required=True, allow_none=True
    )


class BackfillSchema(RangeSchema):
    start = Time("Inclusive.", data_key="from", required=True)
    end = Time("Exclusive.", data_key="to", required=True)


class RunFilterSchema(FilterSchema, RangeSchema):
    """A run must match every part. With no part, `all` must be true."""

    job_id = JobId()
    trigger = Choice(get_args(Trigger))


class RunCountSchema(Schema):
    runs = Integer(required=True)
