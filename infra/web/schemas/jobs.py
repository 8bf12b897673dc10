"""A job as it comes in. `job_forms.py` is the way out."""

from typing import Any, get_args

from marshmallow import ValidationError, fields, post_load

from domain.job import http_rules
from domain.job.definition import (
    NO_PAYLOAD,
    CatchUp,
    Definition,
    Delivery,
    OnFailure,
    Overlap,
    Priority,
)
from domain.job.job import LIVE_STATUSES, PausedReason
from domain.job.lifecycle import Draft
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget, QueueTarget
from domain.schedule.schedule import Schedule
from infra.web.protocol.bodies import checked_payload
from infra.web.protocol.headers import LONGEST_KEY
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import (
    LONGEST_LABEL_NAME,
    LONGEST_LABEL_VALUE,
    MOST_LABELS,
    YEAR_SECONDS,
    Choice,
    Inner,
    Items,
    JobId,
    Name,
    Number,
    Pairs,
    Seconds,
    Text,
    Time,
    Whole,
    described,
    seconds,
)
from infra.web.schemas.schedules import ScheduleSchema
from infra.web.schemas.targets import AnyTarget

_DEFAULT = Definition(Schedule(), QueueTarget(""))
_RETRY = _DEFAULT.retry


class Payload(fields.Raw):
    def __init__(self, meaning: str = "", **options: Any) -> None:
        super().__init__(**described(meaning, options))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> bytes:
        return checked_payload(value)


class RetrySchema(Schema):
    max_attempts = Whole("The first included.", least=1, most=100, default=_RETRY.max_attempts)
    initial_delay = Seconds(
        "The wait after the first failure.",
        data_key="initial_delay_seconds",
        least=0.1,
        most=YEAR_SECONDS,
        default=seconds(_RETRY.initial_delay),
    )
    multiplier = Number(
        "Of each wait over the last.", least=1, most=1000, default=_RETRY.multiplier
    )
    max_delay = Seconds(
        data_key="max_delay_seconds",
        least=0.1,
        most=YEAR_SECONDS,
        default=seconds(_RETRY.max_delay),
    )
    give_up_on = Items(Whole(least=100, most=599), "HTTP statuses not worth a retry.", most=500)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> RetryPolicy:
        return RetryPolicy(**data)


class OnFailureSchema(Schema):
    notify = AnyTarget("Gets a notice when the job's health changes.", allow_none=True)
    pause_after = Whole("Failed runs in a row.", least=1, most=1_000_000, allow_none=True)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> OnFailure | None:
        return OnFailure(**data) if any(data.values()) else None


class JobStateSchema(Schema):
    tenant = Name(required=True)
    id = JobId(required=True)
    version = Whole("Also the `ETag`.", required=True)
    status = Choice(LIVE_STATUSES, required=True)
    paused_reason = Choice(get_args(PausedReason), required=True, allow_none=True)
    outcome = Text("The status of a completed job's last run.", required=True, allow_none=True)
    next_run_at = Time(required=True, allow_none=True)
    created_at = Time(required=True)
    updated_at = Time(required=True)


class JobDefinitionSchema(Schema):
    """What you write. A job's read-only fields are ignored, so a GET can be PUT back."""

    ignored = frozenset(JobStateSchema().fields)
    example = {
        "schedule": {"cron": "0 2 * * *", "timezone": "America/Chicago"},
        "target": {"type": "queue", "queue": "reports"},
        "payload": {"report": "sales"},
    }

    schedule = Inner(ScheduleSchema, required=True)
    target = AnyTarget(required=True)
    payload = Payload("Any JSON up to 256 KiB and 100 levels deep. It is kept byte for byte.")
    priority = Choice(get_args(Priority), "Among the tenant's due runs.", default=_DEFAULT.priority)
    timeout = Seconds(
        "For each attempt, from its start.",
        data_key="timeout_seconds",
        least=0.001,
        most=3600,
        default=seconds(_DEFAULT.timeout),
    )
    retry = Inner(RetrySchema)
    catch_up = Choice(
        get_args(CatchUp), "Which occurrences run after an outage.", default=_DEFAULT.catch_up
    )
    catch_up_grace = Seconds(
        "An outage shorter than this misses nothing.",
        data_key="catch_up_grace_seconds",
        least=1,
        most=YEAR_SECONDS,
        default=seconds(_DEFAULT.catch_up_grace),
    )
    overlap = Choice(
        get_args(Overlap), "When the previous run has not ended.", default=_DEFAULT.overlap
    )
    delivery = Choice(
        get_args(Delivery), "Whether an unknown outcome is retried.", default=_DEFAULT.delivery
    )
    expires_after = Seconds(
        "No attempt starts later than this after `due_at`.",
        data_key="expires_after_seconds",
        least=0.001,
        most=YEAR_SECONDS,
        allow_none=True,
    )
    throttle = Name("One of the tenant's throttles, which holds its runs.", allow_none=True)
    on_failure = Inner(OnFailureSchema, allow_none=True)
    idempotency_key = Text("Makes a repeat harmless.", least=1, most=LONGEST_KEY, allow_none=True)
    description = Text(most=4096)
    labels = Pairs(
        Text(least=1, most=LONGEST_LABEL_NAME), Text(most=LONGEST_LABEL_VALUE), most=MOST_LABELS
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Draft:
        payload, key = data.pop("payload", NO_PAYLOAD), data.pop("idempotency_key", None)
        definition = Definition(**data)
        if isinstance(definition.target, HttpTarget):
            http_rules.check_http_target(definition.target, payload, "target")
        if isinstance(definition.notify, HttpTarget):
            http_rules.check_http_target(definition.notify, NO_PAYLOAD, "on_failure.notify")
        for name in definition.labels:
            if ":" in name:
                message = "a filter could not tell this name from a value; leave out the colon"
                raise ValidationError({"labels": {name: [message]}})
        return Draft(definition, payload, key)

    def _unknown(self, name: str) -> str:
        if name == "last_run":
            return (
                "this job comes from a list, which leaves out the payload;"
                " GET the job by its id, and write that back"
            )
        return super()._unknown(name)


class JobSchema(JobStateSchema, JobDefinitionSchema):
    """A job as it is now."""


class JobPatchSchema(Schema):
    """A JSON Merge Patch of a job's definition: `null` puts a field back to its default.

    `payload` is replaced whole. A new kind of schedule or type of target removes the old one's
    fields.
    """

    example = {"retry": {"max_attempts": 3}}
