"""Commands on one job."""

import asyncio
import random
from typing import Any

from msgspec.structs import replace

from commands.requests import JobAction, JobWrite, Precondition, Written
from domain.errors import Invalid, PreconditionFailed, RequestError, Unavailable
from domain.job.lifecycle import Draft
from domain.request_key import RequestKey
from infra.web.protocol import headers
from infra.web.protocol.bodies import decode_keeping
from infra.web.protocol.headers import IDEMPOTENCY_KEY, IF_MATCH, IF_NONE_MATCH
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.base import Query, instance
from infra.web.schemas.fields import Flag
from infra.web.schemas.job_patch import patched
from infra.web.schemas.jobs import JobDefinitionSchema, JobPatchSchema, JobSchema
from infra.web.serializers.jobs import job_form

_PATCH_TRIES = 30

routes = Routes("Jobs", roles={"commands"})


class DryRunQuery(Query):
    dry_run = Flag("Check and answer, but store nothing.", load_default=False)


class WriteQuery(DryRunQuery):
    paused = Flag("A new job starts paused.", load_default=False)


def _read_members(text: bytes) -> dict[str, Any]:
    return decode_keeping(text, "payload")


def _read_job(text: bytes) -> Any:
    return instance(JobDefinitionSchema).load(_read_members(text))


_WRITE = {"scope": "write", "query": WriteQuery, "body": JobDefinitionSchema, "read": _read_job}
_SAFE_WRITE = IF_MATCH | IF_NONE_MATCH | IDEMPOTENCY_KEY
_ACTION = {"scope": "write", "query": DryRunQuery, "headers": _SAFE_WRITE}


@routes.add(
    "POST",
    "/jobs",
    answers={201: JobSchema, 200: JobSchema},
    headers=IF_NONE_MATCH | IDEMPOTENCY_KEY,
    **_WRITE,
)
async def create_job(call: ApiRequest) -> ApiResponse:
    """Create a job with a generated id.

    With an idempotency key, the same body again gives 200 and that job; another body, 409.
    """
    key = headers.idempotency_key(call.request, call.body.idempotency_key)
    return await _write(call, None, replace(call.body, idempotency_key=key), None)


@routes.add(
    "PUT",
    "/jobs/{job_id}",
    answers={201: JobSchema, 200: JobSchema},
    headers=_SAFE_WRITE,
    **_WRITE,
)
async def put_job(call: ApiRequest) -> ApiResponse:
    """Create or replace a job.

    The same definition again changes nothing. A paused job stays paused.
    """
    job_id = call.path["job_id"]
    key = headers.put_key(headers.idempotency_key(call.request), call.tenant, job_id, call.body)
    return await _write(call, job_id, call.body, key)


@routes.add(
    "PATCH",
    "/jobs/{job_id}",
    scope="write",
    query=DryRunQuery,
    body=JobPatchSchema,
    read=_read_members,
    headers=_SAFE_WRITE,
    answers={200: JobSchema},
)
async def patch_job(call: ApiRequest) -> ApiResponse:
    """Change some of a job's fields."""
    job_id, asked = call.path["job_id"], headers.precondition(call.request)
    if call.body and call.body.keys() <= JobDefinitionSchema.ignored:
        raise Invalid(
            next(iter(call.body)),
            "this field is read-only; to pause or resume the job, POST to its /pause or /resume",
        )
    key = headers.request_key(call)
    for tries in range(_PATCH_TRIES):
        stored = await call.node.writes.get_job(call.tenant, job_id)
        if key and await call.node.writes.is_repeat(call.tenant, key):
            return _answer(call, await call.node.writes.get_job(call.tenant, job_id))
        asked.check(stored.job)
        # The stored key belongs to the request that brought it, and stays as it is.
        form = job_form(stored) | {"idempotency_key": None}
        draft = instance(JobDefinitionSchema).load(patched(form, call.body))
        unchanged = Precondition(frozenset({stored.job.version}))
        try:
            return _answer(call, await _written(call, job_id, draft, key, unchanged))
        except PreconditionFailed:
            await asyncio.sleep(random.uniform(0, 0.01 * tries))
    raise Unavailable("other requests keep changing this job; send the patch again")


@routes.add(
    "GET",
    "/jobs/{job_id}",
    scope="read",
    headers={"If-None-Match": "An `ETag`: answer 304 if the job has not changed since."},
    answers={200: JobSchema, 304: None},
)
async def get_job(call: ApiRequest) -> ApiResponse:
    """Read a job as it is now."""
    written = await call.node.writes.get_job(call.tenant, call.path["job_id"])
    known = headers.versions(call.request.get_header("If-None-Match") or "")
    answer = _answer(call, written)
    job = written.job
    # `next_run_at` moves with no new version. Once it has, the tag cannot say which one was seen.
    has_moved = written.next_run_at != job.next_run_at(job.updated_at)
    if known == "*" or (job.version in known and not has_moved):
        return ApiResponse(None, 304, answer.headers)
    return answer


@routes.add("DELETE", "/jobs/{job_id}", answers={204: None}, **_ACTION)
async def delete_job(call: ApiRequest) -> ApiResponse:
    """Delete a job.

    Waiting runs are cancelled, and a running attempt is not retried. History stays.
    """
    await _change(call, "delete")
    return ApiResponse(None, 204)


@routes.add("POST", "/jobs/{job_id}/pause", answers={200: JobSchema}, **_ACTION)
async def pause_job(call: ApiRequest) -> ApiResponse:
    """Pause a job.

    No attempt starts but a triggered one, and occurrences that pass are not made up.
    """
    return _answer(call, await _change(call, "pause"))


@routes.add("POST", "/jobs/{job_id}/resume", answers={200: JobSchema}, **_ACTION)
async def resume_job(call: ApiRequest) -> ApiResponse:
    """Resume a paused job."""
    return _answer(call, await _change(call, "resume"))


async def _change(call: ApiRequest, action: JobAction) -> Any:
    precondition, dry_run = headers.precondition(call.request), call.query["dry_run"]
    job_id = call.path["job_id"]
    return await call.node.writes.change_job(
        call.tenant, job_id, action, precondition, dry_run, headers.request_key(call)
    )


async def _write(
    call: ApiRequest, job_id: str | None, draft: Draft, key: RequestKey | None
) -> ApiResponse:
    written = await _written(call, job_id, draft, key, headers.precondition(call.request))
    answer = _answer(call, written)
    if written.created:
        answer.status = 201
    if not call.query["dry_run"] and (written.created or job_id is None):
        answer.headers["Location"] = f"/v1/tenants/{call.tenant}/jobs/{written.job.id}"
    return answer


async def _written(
    call: ApiRequest,
    job_id: str | None,
    draft: Draft,
    key: RequestKey | None,
    precondition: Precondition,
) -> Written:
    write = JobWrite(
        call.tenant,
        job_id,
        draft.definition,
        draft.payload,
        draft.idempotency_key,
        precondition=precondition,
        request_key=key,
        **call.query,
    )
    [outcome] = await call.node.writes.write_jobs(call.tenant, [write])
    if isinstance(outcome, RequestError):
        raise outcome
    return outcome


def _answer(call: ApiRequest, written: Written) -> ApiResponse:
    if call.query.get("dry_run"):
        # Its version is not stored, and may yet be given to another change.
        return ApiResponse(job_form(written))
    return ApiResponse(job_form(written), headers={"ETag": headers.entity_tag(written.job.version)})
