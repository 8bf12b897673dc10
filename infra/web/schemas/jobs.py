"""The schemas of a job. The fields of its definition are declared in `domain/job/definition.py`."""

from typing import Any, get_args

from marshmallow import ValidationError, fields, post_load, validates_schema
from msgspec import Raw

from domain.job.definition import NO_PAYLOAD, Definition
from domain.job.job import LIVE_STATUSES, MAX_VERSION, PausedReason, Status
from domain.job.lifecycle import Draft
from domain.job.pause import MAX_NOTE_LENGTH
from domain.job.validation import MAX_KEY_LENGTH, job_faults, payload_size_fault
from infra.web.protocol.fields import Choice, Flag, Integer, JobId, Name, Text, Time, field_options
from infra.web.protocol.problems import Unreadable
from infra.web.protocol.schema import Schema
from infra.web.schemas.derived import derived_fields
from infra.web.schemas.parameters import DryRunQuery


class WriteQuery(DryRunQuery):
    paused = Flag("A new job starts paused.", load_default=False)


class Payload(fields.Raw):
    """Any JSON value. It must reach the schema as a `Raw`, and is loaded as those same bytes."""

    def __init__(self, description: str = "", **options: Any) -> None:
        super().__init__(**field_options(description, options))

    def _deserialize(self, value: Raw, *_: Any, **__: Any) -> bytes:
        # This is checked before the bytes are copied, and makes the response a 413.
        if too_large := payload_size_fault(len(value)):
            raise too_large
        payload = bytes(value)
        try:
            payload.decode()
        except UnicodeDecodeError:
            raise Unreadable("the payload is not UTF-8; save it in that encoding") from None
        return payload


def _writable_fields() -> dict[str, fields.Field[Any]]:
    """Returns the definition's fields, and the two that are stored beside the definition."""
    derived = derived_fields(Definition)
    return {
        "schedule": derived.pop("schedule"),
        "target": derived.pop("target"),
        "payload": Payload("Any JSON up to 256 KiB and 100 levels deep. It is kept byte for byte."),
        **derived,
        "idempotency_key": Text(
            "Makes a repeat harmless.",
            max_length=MAX_KEY_LENGTH,
            allow_empty=False,
            allow_none=True,
        ),
    }


class PauseSchema(Schema):
    until = Time("The job resumes by itself at this time.", allow_none=True)
    note = Text(
        "Why it is paused, for those who read it.", max_length=MAX_NOTE_LENGTH, allow_none=True
    )


class JobStateSchema(Schema):
    tenant = Name(required=True)
    id = JobId(required=True)
    version = Integer("Also the `ETag`.", required=True)
    status = Choice(LIVE_STATUSES, required=True)
    paused_reason = Choice(get_args(PausedReason), required=True, allow_none=True)
    paused_until = Time("When a paused job resumes by itself.", required=True, allow_none=True)
    pause_note = Text(required=True, allow_none=True)
    outcome = Text("The status of a completed job's last run.", required=True, allow_none=True)
    next_run_at = Time(required=True, allow_none=True)
    created_at = Time(required=True)
    updated_at = Time(required=True)


class JobDefinitionSchema(Schema):
    """What you write. A job's read-only fields are ignored, so a GET can be PUT back."""

    class Meta(Schema.Meta):
        include = _writable_fields()

    ignored = frozenset(JobStateSchema().fields)
    example = {
        "schedule": {"cron": "0 2 * * *", "timezone": "America/Chicago"},
        "target": {"type": "queue", "queue": "reports"},
        "payload": {"report": "sales"},
    }

    @validates_schema(skip_on_field_errors=False)
    def _check(self, values: dict[str, Any], **_: Any) -> None:
        """Applies the domain's rules to the fields that could be loaded."""
        payload, key = values.get("payload", NO_PAYLOAD), values.get("idempotency_key")
        if found := list(job_faults(values, payload, key)):
            raise ValidationError(found)

    @post_load
    def _build(self, values: dict[str, Any], **_: Any) -> Draft:
        payload, key = values.pop("payload", NO_PAYLOAD), values.pop("idempotency_key", None)
        return Draft(Definition(**values), payload, key)

    def unknown_field(self, name: str) -> str:
        if name == "last_run":
            return (
                "this job comes from a list, which leaves out the payload;"
                " GET the job by its id, and write that back"
            )
        return super().unknown_field(name)


class JobSchema(JobStateSchema, JobDefinitionSchema):
    """A job as it is now."""


class JobVersionSchema(JobSchema):
    """A job as it was when one of its versions was stored."""

    status = Choice(get_args(Status), required=True)


class RestoreSchema(Schema):
    example = {"version": 1}

    version = Integer(
        "The version whose definition the job is to have.",
        minimum=1,
        maximum=MAX_VERSION,
        required=True,
    )
