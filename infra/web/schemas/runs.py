"""The schemas of a run, and of the commands that add or change runs."""

from typing import Any, get_args

from marshmallow import ValidationError, validates

from commands.requests import PayloadSource
from domain.job.target import TargetType
from domain.job.validation import payload_fault
from domain.run.run import PUBLIC_STATUSES, SkipReason, Trigger
from infra.web.protocol.fields import (
    Choice,
    Flag,
    Integer,
    JobId,
    Name,
    Number,
    Text,
    Time,
)
from infra.web.protocol.schema import Schema
from infra.web.schemas.jobs import Payload
from infra.web.schemas.parameters import FilterSchema, RangeSchema


class RunSchema(Schema):
    tenant = Name(required=True)
    id = Text(required=True)
    job_id = JobId(required=True)
    job_version = Integer(required=True)
    target_type = Choice(get_args(TargetType), required=True)
    trigger = Choice(get_args(Trigger), required=True)
    status = Choice(PUBLIC_STATUSES, required=True)
    cancel_requested = Flag(required=True)
    scheduled_at = Time("The nominal time.", required=True)
    due_at = Time("The nominal time plus the job's jitter.", required=True)
    started_at = Time("Of the first attempt.", required=True, allow_none=True)
    ended_at = Time(required=True, allow_none=True)
    duration_seconds = Number("The time that its attempts took.", required=True, allow_none=True)
    attempt_count = Integer(required=True)
    next_attempt_at = Time(required=True, allow_none=True)
    error = Text("Of the latest attempt.", required=True, allow_none=True)
    skip_reason = Choice(get_args(SkipReason), required=True, allow_none=True)
    occurrences = Integer("More than 1 if it stands for a skipped stretch.", required=True)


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
