"""What workers send and get.

A call carries up to 1,000 items, and marshmallow takes about 20 µs for each. So msgspec reads a
well-formed body, and marshmallow gets the rest, to mend it or to say what is wrong. A test holds
the two to the same results.
"""

import json
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta, Struct

from commands.requests import HeartbeatState, Receipt
from domain.run.attempt import Result, storable
from domain.times import SECOND
from infra.web.bodies import decode
from infra.web.fields import Flag, Inner, Items, JobId, Name, Seconds, Text, Time, Whole, Word
from infra.web.job_schemas import Payload
from infra.web.problems import TooLarge
from infra.web.routes import LARGEST_BATCH, MIB
from infra.web.schema import Schema, instance

Reported: TypeAlias = Literal["succeeded", "failed", "cancelled"]


class _AnyText(Text):
    """What cannot be stored is replaced, since a refusal would fail the whole call."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        return storable(value) if isinstance(value, str) else super()._deserialize(value)


class LeaseRequestSchema(Schema):
    worker = Text("A name, shown as the attempt's holder.", most=128, allow_none=True)
    max_runs = Whole(least=1, most=LARGEST_BATCH, load_default=1)
    wait = Seconds(
        "How long to wait for a run to fall due.",
        data_key="wait_seconds",
        most=60,
        default=20,
        load_default=20 * SECOND,
    )
    lease_for = Seconds(
        "How long a run stays yours with no heartbeat.",
        data_key="lease_seconds",
        least=2,
        most=3600,
        default=15,
        load_default=15 * SECOND,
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


class LeasedRunsSchema(Schema):
    runs = Items(Inner(LeasedRunSchema), required=True)


class HeartbeatsSchema(Schema):
    tokens = Items(_AnyText(), most=LARGEST_BATCH, required=True)


class HeartbeatResultSchema(Schema):
    token = Text(required=True)
    state = Word(get_args(HeartbeatState), required=True)


class HeartbeatResultsSchema(Schema):
    results = Items(Inner(HeartbeatResultSchema), required=True)


class ReportSchema(Schema):
    token = _AnyText(required=True)
    outcome = Word(get_args(Reported), required=True)
    error = _AnyText("Cut at 4 KiB.", allow_none=True)
    output = _AnyText("Cut at 4 KiB.", allow_none=True)
    retry = Flag("With false, a failure is final.", default=True)


class ReportsSchema(Schema):
    reports = Items(Inner(ReportSchema), most=LARGEST_BATCH, required=True)


class ReportResultSchema(Schema):
    token = Text(required=True)
    result = Word(get_args(Receipt), required=True)


class ReportResultsSchema(Schema):
    results = Items(Inner(ReportResultSchema), required=True)


class _Heartbeats(Struct, forbid_unknown_fields=True):
    tokens: Annotated[list[str], Meta(max_length=LARGEST_BATCH)]


class _Report(Struct, forbid_unknown_fields=True, gc=False):
    token: str
    outcome: Reported
    error: str | None = None
    output: str | None = None
    retry: bool = True


class _Reports(Struct, forbid_unknown_fields=True):
    reports: Annotated[list[_Report], Meta(max_length=LARGEST_BATCH)]


_HEARTBEATS = msgspec.json.Decoder(_Heartbeats)
_REPORTS = msgspec.json.Decoder(_Reports)


def read_heartbeats(text: bytes) -> list[str]:
    try:
        return _HEARTBEATS.decode(text).tokens
    except (msgspec.DecodeError, UnicodeDecodeError):
        return list(_load(HeartbeatsSchema, text)["tokens"])


def read_reports(text: bytes) -> list[tuple[str, Result]]:
    if len(text) > MIB and not _is_mostly_text(text):
        raise TooLarge("reports", f"this is more than {LARGEST_BATCH:,} reports hold; send fewer")
    try:
        reports = _REPORTS.decode(text).reports
    except (msgspec.DecodeError, UnicodeDecodeError):
        reports = [_Report(**report) for report in _load(ReportsSchema, text)["reports"]]
    return [
        (
            report.token,
            Result(
                report.outcome,
                report.error and storable(report.error),
                report.output and storable(report.output),
                retry=report.retry,
            ),
        )
        for report in reports
    ]


def _is_mostly_text(body: bytes) -> bool:
    """Long outputs are cheap to decode. Millions of small values would stall the process."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A report has five names and four strings, each in two quotes.
    parts = unescaped.split(b'"', 20 * LARGEST_BATCH)
    return len(parts) <= 20 * LARGEST_BATCH and sum(map(len, parts[::2])) <= MIB


def _load(schema: type[Schema], text: bytes) -> Any:
    try:
        # Unlike msgspec, this takes a program's raw output: control characters, lone surrogates.
        data = json.loads(text.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        data = decode(text)  # For its refusal.
    return instance(schema).load(data)
