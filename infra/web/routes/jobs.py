"""The routes that create, read, change and delete one job."""

import asyncio
import random
from typing import Any

from msgspec.structs import replace

from commands.requests import JobAction, JobWrite, Precondition, Written
from domain.errors import Invalid, PreconditionFailed, RequestError, Unavailable
from domain.job.lifecycle import Draft
from domain.job.pause import INDEFINITE, PauseTerms
from domain.request_key import RequestKey
from infra.web.protocol import headers
from infra.web.protocol.bodies import decode_keeping, decode_optional
from infra.web.protocol.headers import IDEMPOTENCY_KEY, IF_MATCH, IF_NONE_MATCH, TRACEPARENT
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.protocol.schema import instance
from infra.web.schemas.job_patch import JobPatchSchema, patched
from infra.web.schemas.jobs import JobDefinitionSchema, JobSchema, PauseSchema, WriteQuery
from infra.web.schemas.parameters import DryRunQuery
from infra.web.serializers.jobs import serialize_job

# A patch reads the job and writes it back if it has not changed meanwhile. It tries this often.
_PATCH_TRIES = 30

routes = Routes("Jobs", roles={"commands"})


def _parse_members(text: bytes) -> dict[str, Any]:
    return decode_keeping(text, "payload")


def _parse_job(text: bytes) -> Any:
    return instance(JobDefinitionSchema).load(_parse_members(text))


_WRITE = {
    "scope": "write",
    "query": WriteQuery,
    "body": JobDefinitionSchema,
    "parse_body": _parse_job,
}
_SAFE_WRITE = IF_MATCH | IF_NONE_MATCH | IDEMPOTENCY_KEY
_ACTION = {"scope": "write", "query": DryRunQuery, "headers": _SAFE_WRITE}


@routes.add(
    "POST",
    "/jobs",
    responses={201: JobSchema, 200: JobSchema},
    headers=IF_NONE_MATCH | IDEMPOTENCY_KEY | TRACEPARENT,
    **_WRITE,
)
async def create_job(request: ApiRequest) -> ApiResponse:
    """Create a job with a generated id.

    With an idempotency key, the same body again gives 200 and that job; another body, 409.
    """
    key = headers.idempotency_key(request.http, request.body.idempotency_key)
    return await _create_or_replace(request, None, replace(request.body, idempotency_key=key), None)


@routes.add(
    "PUT",
    "/jobs/{job_id}",
    responses={201: JobSchema, 200: JobSchema},
    headers=_SAFE_WRITE | TRACEPARENT,
    **_WRITE,
)
async def put_job(request: ApiRequest) -> ApiResponse:
    """Create or replace a job.

    The same definition again changes nothing. A paused job stays paused.
    """
    job_id = request.path["job_id"]
    key = headers.put_key(
        headers.idempotency_key(request.http), request.tenant, job_id, request.body
    )
    return await _create_or_replace(request, job_id, request.body, key)


@routes.add(
    "PATCH",
    "/jobs/{job_id}",
    scope="write",
    query=DryRunQuery,
    body=JobPatchSchema,
    parse_body=_parse_members,
    headers=_SAFE_WRITE | TRACEPARENT,
    responses={200: JobSchema},
)
async def patch_job(request: ApiRequest) -> ApiResponse:
    """Change some of a job's fields."""
    job_id, precondition = request.path["job_id"], headers.precondition(request.http)
    if request.body and request.body.keys() <= JobDefinitionSchema.ignored:
        raise Invalid(
            next(iter(request.body)),
            "this field is read-only; to pause or resume the job, POST to its /pause or /resume",
        )
    key = headers.request_key(request)
    for tries in range(_PATCH_TRIES):
        stored = await request.backends.writes.get_job(request.tenant, job_id)
        if key and await request.backends.writes.is_repeat(request.tenant, key):
            return job_response(
                request, await request.backends.writes.get_job(request.tenant, job_id)
            )
        precondition.check(stored.job)
        draft = instance(JobDefinitionSchema).load(patched(stored, request.body))
        unchanged = Precondition(frozenset({stored.job.version}))
        try:
            return job_response(request, await _store_job(request, job_id, draft, key, unchanged))
        except PreconditionFailed:
            await asyncio.sleep(random.uniform(0, 0.01 * tries))
    raise Unavailable("other requests keep changing this job; send the patch again")


@routes.add(
    "GET",
    "/jobs/{job_id}",
    scope="read",
    headers={"If-None-Match": "An `ETag`: answer 304 if the job has not changed since."},
    responses={200: JobSchema, 304: None},
)
async def get_job(request: ApiRequest) -> ApiResponse:
    """Read a job as it is now."""
    written = await request.backends.writes.get_job(request.tenant, request.path["job_id"])
    known = headers.versions(request.http.get_header("If-None-Match") or "")
    response = job_response(request, written)
    job = written.job
    # `next_run_at` changes without a new version. Once it has changed, the ETag no longer tells
    # which value the client has.
    has_moved = written.next_run_at != job.next_run_at(job.updated_at)
    if known == "*" or (job.version in known and not has_moved):
        return ApiResponse(None, 304, response.headers)
    return response


@routes.add("DELETE", "/jobs/{job_id}", responses={204: None}, **_ACTION)
async def delete_job(request: ApiRequest) -> ApiResponse:
    """Delete a job.

    Waiting runs are cancelled, and a running attempt is not retried. History stays.
    """
    await _change(request, "delete")
    return ApiResponse(None, 204)


@routes.add(
    "POST",
    "/jobs/{job_id}/pause",
    body=PauseSchema,
    parse_body=lambda text: instance(PauseSchema).load(decode_optional(text)),
    responses={200: JobSchema},
    **_ACTION,
)
async def pause_job(request: ApiRequest) -> ApiResponse:
    """Pause a job.

    No attempt starts but a triggered one, and occurrences that pass are not made up. A job that
    is already paused gets the new `until` and `note`.
    """
    return job_response(request, await _change(request, "pause", PauseTerms(**request.body)))


@routes.add("POST", "/jobs/{job_id}/resume", responses={200: JobSchema}, **_ACTION)
async def resume_job(request: ApiRequest) -> ApiResponse:
    """Resume a paused job."""
    return job_response(request, await _change(request, "resume"))


async def _change(request: ApiRequest, action: JobAction, terms: PauseTerms = INDEFINITE) -> Any:
    precondition, dry_run = headers.precondition(request.http), request.query["dry_run"]
    job_id = request.path["job_id"]
    return await request.backends.writes.change_job(
        request.tenant,
        job_id,
        action,
        precondition,
        dry_run,
        headers.request_key(request),
        request.subject,
        terms,
    )


async def _create_or_replace(
    request: ApiRequest, job_id: str | None, draft: Draft, key: RequestKey | None
) -> ApiResponse:
    written = await _store_job(request, job_id, draft, key, headers.precondition(request.http))
    response = job_response(request, written)
    if written.created:
        response.status = 201
    if not request.query["dry_run"] and (written.created or job_id is None):
        response.headers["Location"] = f"/v1/tenants/{request.tenant}/jobs/{written.job.id}"
    return response


async def _store_job(
    request: ApiRequest,
    job_id: str | None,
    draft: Draft,
    key: RequestKey | None,
    precondition: Precondition,
) -> Written:
    write = JobWrite(
        request.tenant,
        job_id,
        draft.definition,
        draft.payload,
        draft.idempotency_key,
        precondition=precondition,
        request_key=key,
        by=request.subject,
        traceparent=headers.traceparent(request.http),
        **request.query,
    )
    [outcome] = await request.backends.writes.write_jobs(request.tenant, [write])
    if isinstance(outcome, RequestError):
        raise outcome
    return outcome


def job_response(request: ApiRequest, written: Written) -> ApiResponse:
    """Returns the response that shows a job as it is now, with its ETag."""
    if request.query.get("dry_run"):
        # A dry run gets no ETag: its version is not stored, and another change may yet get it.
        return ApiResponse(serialize_job(written))
    return ApiResponse(
        serialize_job(written), headers={"ETag": headers.entity_tag(written.job.version)}
    )
