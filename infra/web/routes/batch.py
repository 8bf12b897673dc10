"""Commands on many jobs."""

import asyncio
import time
from typing import Any, get_args

import msgspec
from marshmallow import ValidationError
from msgspec import Raw, defstruct

from commands.requests import JobAction, JobFilter, JobWrite, Written
from domain.errors import Invalid, RequestError
from domain.job.job import PausedReason
from domain.job.lifecycle import Draft
from infra.web.protocol import headers
from infra.web.protocol.bodies import decode, decode_keeping
from infra.web.protocol.problems import ProblemSchema, TooLarge, problem
from infra.web.protocol.route import (
    LARGEST_BATCH,
    LARGEST_BATCH_BODY,
    MIB,
    ApiRequest,
    ApiResponse,
    Routes,
)
from infra.web.routes.jobs import DryRunQuery, WriteQuery
from infra.web.schemas.base import Schema, instance
from infra.web.schemas.fields import Choice, Inner, Items, JobId, Whole
from infra.web.schemas.filters import FilterSchema
from infra.web.schemas.jobs import JobDefinitionSchema

# Seconds. Lease requests wait on this event loop, and must not wait for a whole batch to load.
_SLICE = 0.002
# A list of ten million tiny items would take a gigabyte before it could be counted. msgspec
# passes over what does not fit these slots.
_SLOTS = defstruct(
    "Slots", [(f"job_{n}", Raw, Raw()) for n in range(LARGEST_BATCH + 1)], array_like=True
)
_BATCH: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    defstruct("Batch", [("jobs", _SLOTS)], forbid_unknown_fields=True)
)
_ID = JobId("With an id, this is a PUT; without, a POST.", allow_none=True)

routes = Routes("Jobs", roles={"commands"})


class BatchJobSchema(JobDefinitionSchema):
    id = _ID


class JobBatchSchema(Schema):
    jobs = Items(Inner(BatchJobSchema), most=LARGEST_BATCH, required=True)


class JobResultSchema(Schema):
    status = Whole("What the job would have got alone.", required=True)
    id = JobId("If it was written.")
    problem = Inner(ProblemSchema, "If it was not.")


class JobResultsSchema(Schema):
    results = Items(Inner(JobResultSchema), "In the order of the jobs.", required=True)


class JobFilterSchema(FilterSchema):
    """A job must match every part. With no part, `all` must be true."""

    ids = Items(JobId(), most=10_000)
    paused_reason = Choice(get_args(PausedReason))


class JobCountSchema(Schema):
    jobs = Whole(required=True)


def _read_batch(text: bytes) -> list[Raw]:
    """The jobs, still as text: each is loaded, and may be refused, alone."""
    try:
        slots = decode(text, _BATCH).jobs
    except Invalid:
        if len(text) <= MIB:
            instance(JobBatchSchema).load(_outline(decode(text)))  # For its better message.
        raise
    jobs = [job for job in msgspec.structs.astuple(slots) if job]
    if len(jobs) > LARGEST_BATCH:
        raise Invalid(
            "jobs", f"this is over the limit of {LARGEST_BATCH:,} jobs; send more batches"
        )
    return jobs


def _outline(body: Any) -> Any:
    listed = isinstance(body, dict) and isinstance(body.get("jobs"), list)
    return body | {"jobs": []} if listed else body


@routes.add(
    "POST",
    "/batch/jobs",
    scope="write",
    query=WriteQuery,
    body=JobBatchSchema,
    read=_read_batch,
    body_limit=LARGEST_BATCH_BODY,
    headers={"Idempotency-Key": "Gives each job's write the key `<this>/<index>`."},
    answers={200: JobResultsSchema},
)
async def write_jobs(call: ApiRequest) -> ApiResponse:
    """Create or replace up to 1,000 jobs.

    Each succeeds or fails alone.
    """
    batch_key = headers.idempotency_key(call.request)
    if batch_key and len(f"{batch_key}/{LARGEST_BATCH - 1}") > headers.LONGEST_KEY:
        raise Invalid("Idempotency-Key", "this leaves no room for an index; write a shorter key")
    loaded: list[JobWrite | RequestError | ValidationError] = []
    pause_at = time.monotonic() + _SLICE
    for index, text in enumerate(call.body):
        try:
            loaded.append(_load(call, text, batch_key and f"{batch_key}/{index}"))
        except (RequestError, ValidationError) as refusal:
            loaded.append(refusal)
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _SLICE
    writes = [item for item in loaded if isinstance(item, JobWrite)]
    written = iter(await call.node.writes.write_jobs(call.tenant, writes) if writes else ())
    outcomes = (next(written) if isinstance(item, JobWrite) else item for item in loaded)
    return ApiResponse({"results": [_result(outcome) for outcome in outcomes]})


def _load(call: ApiRequest, text: Raw, spare_key: str | None) -> JobWrite:
    if len(text) > MIB:
        raise TooLarge("", "this job is over the limit of 1 MiB; send less")
    members = decode_keeping(text, "payload")
    try:
        job_id = _ID.deserialize(members.get("id"))
    except ValidationError as error:
        raise ValidationError({"id": error.messages}) from None
    draft: Draft = instance(JobDefinitionSchema).load(members)
    key = draft.idempotency_key or (None if job_id else spare_key)
    put_key = headers.put_key(spare_key, call.tenant, job_id, draft) if job_id else None
    return JobWrite(
        call.tenant, job_id, draft.definition, draft.payload, key, request_key=put_key, **call.query
    )


def _result(outcome: Written | RequestError | ValidationError) -> dict[str, Any]:
    if isinstance(outcome, Written):
        return {"status": 201 if outcome.created else 200, "id": outcome.job.id}
    body = problem(outcome)
    return {"status": body["status"], "problem": body}


_BY_FILTER = {
    "scope": "write",
    "all_tenants": True,
    "query": DryRunQuery,
    "body": JobFilterSchema,
    "headers": headers.IDEMPOTENCY_KEY,
    "answers": {202: JobCountSchema},
}


@routes.add("POST", "/batch/jobs/pause", **_BY_FILTER)
async def pause_jobs(call: ApiRequest) -> ApiResponse:
    """Pause the jobs that match."""
    return await _change(call, "pause")


@routes.add("POST", "/batch/jobs/resume", **_BY_FILTER)
async def resume_jobs(call: ApiRequest) -> ApiResponse:
    """Resume the jobs that match."""
    return await _change(call, "resume")


@routes.add("POST", "/batch/jobs/delete", **_BY_FILTER)
async def delete_jobs(call: ApiRequest) -> ApiResponse:
    """Delete the jobs that match."""
    return await _change(call, "delete")


async def _change(call: ApiRequest, action: JobAction) -> ApiResponse:
    parts = call.body | ({"ids": frozenset(call.body["ids"])} if "ids" in call.body else {})
    matching = JobFilter(call.tenant_or_all, **parts)
    count = await call.node.writes.change_jobs(
        matching, action, call.query["dry_run"], headers.request_key(call)
    )
    return ApiResponse({"jobs": count}, 202)
