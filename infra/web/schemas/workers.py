"""The schemas of what workers send and receive. `worker_bodies.py` parses the requests."""

from typing import Any, get_args

from commands.requests import HeartbeatState, Receipt
from domain.constraints import YEAR_SECONDS
from domain.job.definition import Delivery, Overlap
from domain.run.attempt import Outcome, storable, storable_end
from domain.run.run import Trigger
from domain.times import SECOND
from infra.web.protocol.fields import (
    Choice,
    Flag,
    Integer,
    Items,
    JobId,
    Name,
    Nested,
    Number,
    Pairs,
    Seconds,
    Text,
    Time,
)
from infra.web.protocol.route import MAX_BATCH_ITEMS
from infra.web.protocol.schema import Schema
from infra.web.schemas.jobs import Payload

MAX_WORKER_NAME_LENGTH = 128
DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS = 20, 60
MIN_LEASE_SECONDS, DEFAULT_LEASE_SECONDS, MAX_LEASE_SECONDS = 2, 15, 3600


class _AnyText(Text):
    """Text in which unstorable characters are replaced, since an error would fail every report."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        return storable(value) if isinstance(value, str) else super()._deserialize(value)


class _Output(Text):
    """A program's output. Only its end is kept, with unstorable characters replaced."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        return storable_end(value) if isinstance(value, str) else super()._deserialize(value)


class ReportSchema(Schema):
    token = _AnyText(required=True)
    outcome = Choice(get_args(Outcome), required=True)
    error = _AnyText("Cut at 4 KiB.", allow_none=True)
    output = _Output("Its last 4 KiB are kept.", allow_none=True)
    retry = Flag("With false, a failure is final.", default=True)
    retry_after = Seconds(
        "After a failure, the least wait for the next attempt, up to the job's longest delay.",
        data_key="retry_after_seconds",
        maximum=YEAR_SECONDS,
        allow_none=True,
    )


class ReportsSchema(Schema):
    reports = Items(Nested(ReportSchema), max_items=MAX_BATCH_ITEMS, required=True)


class ReportResultSchema(Schema):
    token = Text(required=True)
    result = Choice(get_args(Receipt), required=True)


class ReportResultsSchema(Schema):
    results = Items(Nested(ReportResultSchema), required=True)


class LeaseRequestSchema(Schema):
    worker = Text(
        "A name, shown as the attempt's holder.", max_length=MAX_WORKER_NAME_LENGTH, allow_none=True
    )
    max_runs = Integer(minimum=1, maximum=MAX_BATCH_ITEMS, load_default=1)
    wait = Seconds(
        "How long to wait for a run to fall due.",
        data_key="wait_seconds",
        maximum=MAX_WAIT_SECONDS,
        default=DEFAULT_WAIT_SECONDS,
        load_default=DEFAULT_WAIT_SECONDS * SECOND,
    )
    lease_for = Seconds(
        "How long a run stays yours with no heartbeat.",
        data_key="lease_seconds",
        minimum=MIN_LEASE_SECONDS,
        maximum=MAX_LEASE_SECONDS,
        default=DEFAULT_LEASE_SECONDS,
        load_default=DEFAULT_LEASE_SECONDS * SECOND,
    )
    reports = Items(
        Nested(ReportSchema), "Recorded first, as by `POST /reports`.", max_items=MAX_BATCH_ITEMS
    )


class LeasedRunSchema(Schema):
    tenant = Name(required=True)
    run_id = Text("The same for every attempt: the key by which to spot a repeat.", required=True)
    job_id = JobId(required=True)
    attempt = Integer(required=True)
    scheduled_at = Time(required=True)
    deadline = Time("When the attempt times out, heartbeats or not.", required=True)
    lease_expires_at = Time(required=True)
    payload = Payload(required=True)
    token = Text(required=True)
    seconds_left = Number("Until `deadline`, by the cluster's clock.", minimum=0, required=True)
    delivery = Choice(get_args(Delivery), required=True)
    overlap = Choice(get_args(Overlap), required=True)
    trigger = Choice(get_args(Trigger), required=True)
    labels = Pairs(Text(), Text(), "Its job's labels.", required=True)
    traceparent = Text(
        "The W3C trace context of the request that caused the run.", required=True, allow_none=True
    )


class LeasedRunsSchema(Schema):
    runs = Items(Nested(LeasedRunSchema), required=True)
    results = Items(Nested(ReportResultSchema), "One for each of `reports`, if those were sent.")


class HeartbeatsSchema(Schema):
    tokens = Items(_AnyText(), max_items=MAX_BATCH_ITEMS, required=True)


class HeartbeatResultSchema(Schema):
    token = Text(required=True)
    state = Choice(get_args(HeartbeatState), required=True)


class HeartbeatResultsSchema(Schema):
    results = Items(Nested(HeartbeatResultSchema), required=True)
