"""Fast parsing of the bodies that workers send: lease requests, heartbeats and reports.

Workers make most of a node's requests, each with up to 1,000 items, and marshmallow takes about
20 µs for an item. So msgspec parses a well-formed body. Any other goes to the schemas in
`workers.py`, which repair it or say what is wrong. Tests check that both give the same results.
"""

import json
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from domain.constraints import YEAR_SECONDS
from domain.errors import TooLarge
from domain.run.attempt import UNFINISHED, Outcome, Result, storable, storable_end
from domain.times import Duration, to_seconds
from infra.web.protocol.bodies import decode
from infra.web.protocol.fields import (
    milliseconds,
)
from infra.web.protocol.route import MAX_BATCH_ITEMS, MIB
from infra.web.protocol.schema import instance
from infra.web.schemas.workers import (
    DEFAULT_LEASE_SECONDS,
    DEFAULT_WAIT_SECONDS,
    MAX_LEASE_SECONDS,
    MAX_WAIT_SECONDS,
    MAX_WORKER_NAME_LENGTH,
    MIN_LEASE_SECONDS,
    HeartbeatsSchema,
    LeaseRequestSchema,
    ReportsSchema,
)


class _Heartbeats(Struct, forbid_unknown_fields=True):
    tokens: Annotated[list[str], Meta(max_length=MAX_BATCH_ITEMS)]


class _Report(Struct, forbid_unknown_fields=True, gc=False):
    token: str
    outcome: Outcome
    error: str | None = None
    output: str | None = None
    retry: bool = True
    retry_after_seconds: Annotated[float, Meta(ge=0, le=YEAR_SECONDS)] | None = None


class _Reports(Struct, forbid_unknown_fields=True):
    reports: Annotated[list[_Report], Meta(max_length=MAX_BATCH_ITEMS)]


class _LeaseBody(Struct, forbid_unknown_fields=True):
    worker: Annotated[str, Meta(max_length=MAX_WORKER_NAME_LENGTH, pattern=r"^[^\0]*$")] | None = (
        None
    )
    max_runs: Annotated[int, Meta(ge=1, le=MAX_BATCH_ITEMS)] = 1
    wait_seconds: Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)] = DEFAULT_WAIT_SECONDS
    lease_seconds: Annotated[float, Meta(ge=MIN_LEASE_SECONDS, le=MAX_LEASE_SECONDS)] = (
        DEFAULT_LEASE_SECONDS
    )
    reports: Annotated[list[_Report], Meta(max_length=MAX_BATCH_ITEMS)] | UnsetType = UNSET


class LeaseRequest(Struct, kw_only=True):
    """The parsed body of a lease request. Each report is an attempt token and its result."""

    worker: str | None = None
    max_runs: int
    wait: Duration
    lease_for: Duration
    reports: list[tuple[str, Result]] | None = None


_LEASE = msgspec.json.Decoder(_LeaseBody)
_HEARTBEATS = msgspec.json.Decoder(_Heartbeats)
_REPORTS = msgspec.json.Decoder(_Reports)


def parse_lease_request(text: bytes) -> LeaseRequest:
    _reject_too_many_values(text)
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
    """Loads a body that msgspec rejected. Only one with reports is decoded leniently."""
    data = _decode_leniently(text)
    if not (isinstance(data, dict) and "reports" in data):
        return LeaseRequest(**instance(LeaseRequestSchema).load(decode(text)))
    loaded = instance(LeaseRequestSchema).load(data)
    reports = _results([_loaded_report(**report) for report in loaded.pop("reports")])
    # Lenient decoding, which the reports need, also lets a lone surrogate into the worker's name.
    worker = loaded.pop("worker", None)
    return LeaseRequest(**loaded, worker=worker and storable(worker), reports=reports)


def parse_heartbeats(text: bytes) -> list[str]:
    """Returns the attempt tokens in the body of `POST /heartbeats`."""
    try:
        return _HEARTBEATS.decode(text).tokens
    except (msgspec.DecodeError, UnicodeDecodeError):
        return list(instance(HeartbeatsSchema).load(_decode_leniently(text))["tokens"])


def parse_reports(text: bytes) -> list[tuple[str, Result]]:
    """Returns each attempt token in the body of `POST /reports`, with the reported result."""
    _reject_too_many_values(text)
    try:
        reports = _REPORTS.decode(text).reports
    except (msgspec.DecodeError, UnicodeDecodeError):
        loaded = instance(ReportsSchema).load(_decode_leniently(text))
        reports = [_loaded_report(**report) for report in loaded["reports"]]
    return _results(reports)


def _loaded_report(retry_after: Duration | None = None, **fields: Any) -> _Report:
    """Returns the report that `ReportSchema` loaded, as msgspec would have parsed it."""
    return _Report(**fields, retry_after_seconds=retry_after and to_seconds(retry_after))


def _results(reports: list[_Report]) -> list[tuple[str, Result]]:
    return [
        (
            report.token,
            Result(
                report.outcome,
                report.error and storable(report.error),
                report.output and storable_end(report.output),
                retry=report.retry,
                retry_after=None
                if (wait := report.retry_after_seconds) is None
                else milliseconds(wait),
                unknown=report.outcome in UNFINISHED,
            ),
        )
        for report in reports
    ]


def _reject_too_many_values(text: bytes) -> None:
    if len(text) > MIB and not _is_mostly_text(text):
        raise TooLarge("reports", f"this is more than {MAX_BATCH_ITEMS:,} reports hold; send fewer")


def _is_mostly_text(body: bytes) -> bool:
    """Tells, without decoding it, whether a large body is a few long strings and little else.

    Long outputs are cheap to decode, but millions of small values would stall the process.
    """
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A report has six names and four strings, each in two quotes.
    parts = unescaped.split(b'"', 22 * MAX_BATCH_ITEMS)
    return len(parts) <= 22 * MAX_BATCH_ITEMS and sum(map(len, parts[::2])) <= MIB


def _decode_leniently(text: bytes) -> Any:
    """Decodes JSON that may hold a program's raw output: control characters or lone surrogates."""
    try:
        return json.JSONDecoder(strict=False).decode(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        # This raises the API's usual error for a body that is not JSON.
        return decode(text)
