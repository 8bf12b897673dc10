"""What workers send and get.

Workers make most of a node's calls, each with up to 1,000 items, and marshmallow takes about 20 µs
for an item. So msgspec reads a well-formed body, and marshmallow gets the rest, to mend it or to
say what is wrong. Tests hold the two to the same results.
"""

import json
from typing import Annotated, Any, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from commands.requests import HeartbeatState, Receipt
from domain.job.definition import Delivery, Overlap
from domain.run.attempt import UNFINISHED, Outcome, Result, storable, storable_end
from domain.times import SECOND, Duration
from infra.web.protocol.bodies import decode
from infra.web.protocol.problems import TooLarge
from infra.web.protocol.route import LARGEST_BATCH, MIB
from infra.web.schemas.base import Schema, instance
from infra.web.schemas.fields import (
    Choice,
    Flag,
    Inner,
    Items,
    JobId,
    Name,
    Number,
    Seconds,
    Text,
    Time,
    Whole,
    milliseconds,
)
from infra.web.schemas.jobs import Payload

_LONGEST_WORKER_NAME = 128
_DEFAULT_WAIT_SECONDS, _MOST_WAIT_SECONDS = 20, 60
_LEAST_LEASE_SECONDS, _DEFAULT_LEASE_SECONDS, _MOST_LEASE_SECONDS = 2, 15, 3600


class _AnyText(Text):
    """What cannot be stored is replaced, since a refusal would fail the whole call."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        return storable(value) if isinstance(value, str) else super()._deserialize(value)


class _Output(Text):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        return storable_end(value) if isinstance(value, str) else super()._deserialize(value)


class ReportSchema(Schema):
    token = _AnyText(required=True)
    outcome = Choice(get_args(Outcome), required=True)
    error = _AnyText("Cut at 4 KiB.", allow_none=True)
    output = _Output("Its last 4 KiB are kept.", allow_none=True)
    retry = Flag("With false, a failure is final.", default=True)


class ReportsSchema(Schema):
    reports = Items(Inner(ReportSchema), most=LARGEST_BATCH, required=True)


class ReportResultSchema(Schema):
    token = Text(required=True)
    result = Choice(get_args(Receipt), required=True)


class ReportResultsSchema(Schema):
    results = Items(Inner(ReportResultSchema), required=True)


class LeaseRequestSchema(Schema):
    worker = Text(
        "A name, shown as the attempt's holder.", most=_LONGEST_WORKER_NAME, allow_none=True
    )
    max_runs = Whole(least=1, most=LARGEST_BATCH, load_default=1)
    wait = Seconds(
        "How long to wait for a run to fall due.",
        data_key="wait_seconds",
        most=_MOST_WAIT_SECONDS,
        default=_DEFAULT_WAIT_SECONDS,
        load_default=_DEFAULT_WAIT_SECONDS * SECOND,
    )
    lease_for = Seconds(
        "How long a run stays yours with no heartbeat.",
        data_key="lease_seconds",
        least=_LEAST_LEASE_SECONDS,
        most=_MOST_LEASE_SECONDS,
        default=_DEFAULT_LEASE_SECONDS,
        load_default=_DEFAULT_LEASE_SECONDS * SECOND,
    )
    reports = Items(
        Inner(ReportSchema), "Recorded first, as by `POST /reports`.", most=LARGEST_BATCH
    )


class LeasedRunSchema(Schema):
    tenant = Name(required=True)
    run_id = Text("The same for every attempt: the key by which to spot a repeat.", required=True)
    job_id = JobId(required=True)
    attempt = Whole(required=True)
    scheduled_at = Time(required=True)
    deadline = Time("When the attempt times out, heartbeats or not.", required=True)
    lease_expires_at = Time(required=True)
    payload = Payload(required=True)
    token = Text(required=True)
    seconds_left = Number("Until `deadline`, by the cluster's clock.", least=0, required=True)
    delivery = Choice(get_args(Delivery), required=True)
    overlap = Choice(get_args(Overlap), required=True)


class LeasedRunsSchema(Schema):
    runs = Items(Inner(LeasedRunSchema), required=True)
    results = Items(Inner(ReportResultSchema), "One for each of `reports`, if those were sent.")


class HeartbeatsSchema(Schema):
    tokens = Items(_AnyText(), most=LARGEST_BATCH, required=True)


class HeartbeatResultSchema(Schema):
    token = Text(required=True)
    state = Choice(get_args(HeartbeatState), required=True)


class HeartbeatResultsSchema(Schema):
    results = Items(Inner(HeartbeatResultSchema), required=True)


class _Heartbeats(Struct, forbid_unknown_fields=True):
    tokens: Annotated[list[str], Meta(max_length=LARGEST_BATCH)]


class _Report(Struct, forbid_unknown_fields=True, gc=False):
    token: str
    outcome: Outcome
    error: str | None = None
    output: str | None = None
    retry: bool = True


class _Reports(Struct, forbid_unknown_fields=True):
    reports: Annotated[list[_Report], Meta(max_length=LARGEST_BATCH)]


class _LeaseBody(Struct, forbid_unknown_fields=True):
    worker: Annotated[str, Meta(max_length=_LONGEST_WORKER_NAME, pattern=r"^[^\0]*$")] | None = None
    max_runs: Annotated[int, Meta(ge=1, le=LARGEST_BATCH)] = 1
    wait_seconds: Annotated[float, Meta(ge=0, le=_MOST_WAIT_SECONDS)] = _DEFAULT_WAIT_SECONDS
    lease_seconds: Annotated[float, Meta(ge=_LEAST_LEASE_SECONDS, le=_MOST_LEASE_SECONDS)] = (
        _DEFAULT_LEASE_SECONDS
    )
    reports: Annotated[list[_Report], Meta(max_length=LARGEST_BATCH)] | UnsetType = UNSET


class LeaseRequest(Struct, kw_only=True):
    worker: str | None = None
    max_runs: int
    wait: Duration
    lease_for: Duration
    reports: list[tuple[str, Result]] | None = None


_LEASE = msgspec.json.Decoder(_LeaseBody)
_HEARTBEATS = msgspec.json.Decoder(_Heartbeats)
_REPORTS = msgspec.json.Decoder(_Reports)


def read_lease_request(text: bytes) -> LeaseRequest:
    _refuse_too_many_values(text)
    try:
        body = _LEASE.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _load_lease_request(text)
    return LeaseRequest(
        worker=body.worker,
        max_runs=body.max_runs,
        wait=milliseconds(body.wait_seconds),
        lease_for=milliseconds(body.lease_seconds),
        reports=None if body.reports is UNSET else _results(body.reports),
    )


def _load_lease_request(text: bytes) -> LeaseRequest:
    data = _decode_leniently(text)
    if not (isinstance(data, dict) and "reports" in data):
        return LeaseRequest(**instance(LeaseRequestSchema).load(decode(text)))
    loaded = instance(LeaseRequestSchema).load(data)
    reports = _results([_Report(**report) for report in loaded.pop("reports")])
    # The leniency that reports need lets a lone surrogate into the name too.
    worker = loaded.pop("worker", None)
    return LeaseRequest(**loaded, worker=worker and storable(worker), reports=reports)


def read_heartbeats(text: bytes) -> list[str]:
    try:
        return _HEARTBEATS.decode(text).tokens
    except (msgspec.DecodeError, UnicodeDecodeError):
        return list(instance(HeartbeatsSchema).load(_decode_leniently(text))["tokens"])


def read_reports(text: bytes) -> list[tuple[str, Result]]:
    _refuse_too_many_values(text)
    try:
        reports = _REPORTS.decode(text).reports
    except (msgspec.DecodeError, UnicodeDecodeError):
        loaded = instance(ReportsSchema).load(_decode_leniently(text))
        reports = [_Report(**report) for report in loaded["reports"]]
    return _results(reports)


def _results(reports: list[_Report]) -> list[tuple[str, Result]]:
    return [
        (
            report.token,
            Result(
                report.outcome,
                report.error and storable(report.error),
                report.output and storable_end(report.output),
                retry=report.retry,
                unknown=report.outcome in UNFINISHED,
            ),
        )
        for report in reports
    ]


def _refuse_too_many_values(text: bytes) -> None:
    if len(text) > MIB and not _is_mostly_text(text):
        raise TooLarge("reports", f"this is more than {LARGEST_BATCH:,} reports hold; send fewer")


def _is_mostly_text(body: bytes) -> bool:
    """Long outputs are cheap to decode. Millions of small values would stall the process."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A report has five names and four strings, each in two quotes.
    parts = unescaped.split(b'"', 20 * LARGEST_BATCH)
    return len(parts) <= 20 * LARGEST_BATCH and sum(map(len, parts[::2])) <= MIB


def _decode_leniently(text: bytes) -> Any:
    try:
        # Unlike msgspec, this takes a program's raw output: control characters, lone surrogates.
        return json.loads(text.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return decode(text)  # For its refusal.
