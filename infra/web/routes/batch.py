"""The routes that write, pause, resume or delete many jobs at once."""

import asyncio
import time
from typing import Any

from marshmallow import ValidationError
from msgspec import Raw

from commands.requests import JobAction, JobFilter, JobWrite, Written
from domain.errors import Invalid, RequestError, TooLarge
from domain.job.lifecycle import Draft
from domain.job.pause import PauseTerms
from domain.job.validation import MAX_KEY_LENGTH
from infra.web.protocol import headers
from infra.web.protocol.bodies import decode_keeping
from infra.web.protocol.problems import problem
from infra.web.protocol.route import (
    MAX_BATCH_BYTES,
    MAX_BATCH_ITEMS,
    MIB,
    ApiRequest,
    ApiResponse,
    Routes,
)
from infra.web.protocol.schema import instance
from infra.web.schemas.batch import (
    BATCH_JOB_ID,
    JobBatchSchema,
    JobCountSchema,
    JobFilterSchema,
    JobResultsSchema,
    PauseFilterSchema,
    parse_batch,
)
from infra.web.schemas.jobs import JobDefinitionSchema, WriteQuery
from infra.web.schemas.parameters import DryRunQuery

# Loading a batch yields to the event loop this often, so that lease requests are not delayed.
_SLICE_SECONDS = 0.002
routes = Routes("Jobs", roles={"commands"})


@routes.add(
    "POST",
    "/batch/jobs",
    scope="write",
    query=WriteQuery,
    body=JobBatchSchema,
    parse_body=parse_batch,
    body_limit=MAX_BATCH_BYTES,
    headers={"Idempotency-Key": "Gives each job's write the key `<this>/<index>`."}
    | headers.TRACEPARENT,
    responses={200: JobResultsSchema},
)
async def write_jobs(request: ApiRequest) -> ApiResponse:
    """Create or replace up to 1,000 jobs.

    Each succeeds or fails alone.
    """
    batch_key = headers.idempotency_key(request.http)
    if batch_key and len(f"{batch_key}/{MAX_BATCH_ITEMS - 1}") > MAX_KEY_LENGTH:
        raise Invalid("Idempotency-Key", "this leaves no room for an index; write a shorter key")
    loaded: list[JobWrite | RequestError | ValidationError] = []
    pause_at = time.monotonic() + _SLICE_SECONDS
    for index, text in enumerate(request.body):
        try:
            loaded.append(_load_job(request, text, batch_key and f"{batch_key}/{index}"))
        except (RequestError, ValidationError) as error:
            loaded.append(error)
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _SLICE_SECONDS
    writes = [item for item in loaded if isinstance(item, JobWrite)]
    written = iter(
        await request.backends.writes.write_jobs(request.tenant, writes) if writes else ()
    )
    outcomes = (next(written) if isinstance(item, JobWrite) else item for item in loaded)
    return ApiResponse({"results": [_serialize_result(outcome) for outcome in outcomes]})


def _load_job(request: ApiRequest, text: Raw, item_key: str | None) -> JobWrite:
    """Loads one job of a batch. `item_key` is the batch's idempotency key plus the job's index."""
    if len(text) > MIB:
        raise TooLarge("", "this job is over the limit of 1 MiB; send less")
    members = decode_keeping(text, "payload")
    try:
        job_id = BATCH_JOB_ID.deserialize(members.get("id"))
    except ValidationError as error:
        raise ValidationError({"id": error.messages}) from None
    draft: Draft = instance(JobDefinitionSchema).load(members)
    key = draft.idempotency_key or (None if job_id else item_key)
    put_key = headers.put_key(item_key, request.tenant, job_id, draft) if job_id else None
    return JobWrite(
        request.tenant,
        job_id,
        draft.definition,
        draft.payload,
        key,
        request_key=put_key,
        by=request.subject,
        traceparent=headers.traceparent(request.http),
        **request.query,
    )


def _serialize_result(outcome: Written | RequestError | ValidationError) -> dict[str, Any]:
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
    "responses": {202: JobCountSchema},
}


@routes.add("POST", "/batch/jobs/pause", **_BY_FILTER | {"body": PauseFilterSchema})
async def pause_jobs(request: ApiRequest) -> ApiResponse:
    """Pause the jobs that match.

    A job that is already paused stays as it is.
    """
    return await _change(request, "pause")


@routes.add("POST", "/batch/jobs/resume", **_BY_FILTER)
async def resume_jobs(request: ApiRequest) -> ApiResponse:
    """Resume the jobs that match."""
    return await _change(request, "resume")


@routes.add("POST", "/batch/jobs/delete", **_BY_FILTER)
async def delete_jobs(request: ApiRequest) -> ApiResponse:
    """Delete the jobs that match."""
    return await _change(request, "delete")


async def _change(request: ApiRequest, action: JobAction) -> ApiResponse:
    parts = request.body | (
        {"ids": frozenset(request.body["ids"])} if "ids" in request.body else {}
    )
    terms = PauseTerms(parts.pop("until", None), parts.pop("note", None))
    matching = JobFilter(request.tenant_or_all, **parts)
    count = await request.backends.writes.change_jobs(
        matching,
        action,
        request.query["dry_run"],
        headers.request_key(request),
        request.subject,
        terms,
    )
    return ApiResponse({"jobs": count}, 202)
