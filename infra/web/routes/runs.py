"""The routes that trigger, backfill, cancel and retry runs, and that read a run's payload."""

from msgspec import Raw
from msgspec.structs import asdict

from commands.requests import RunFilter
from domain.run.public import public_form
from infra.web.protocol import headers
from infra.web.protocol.bodies import decode_optional
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.protocol.schema import instance
from infra.web.schemas.parameters import DryRunQuery
from infra.web.schemas.runs import (
    BackfillSchema,
    RunCountSchema,
    RunFilterSchema,
    RunPayloadSchema,
    RunSchema,
    TriggerSchema,
)

routes = Routes("Runs", roles={"commands"})


@routes.add(
    "POST",
    "/jobs/{job_id}/trigger",
    scope="write",
    body=TriggerSchema,
    parse_body=lambda text: instance(TriggerSchema).load(decode_optional(text)),
    headers=headers.IDEMPOTENCY_KEY | headers.TRACEPARENT,
    responses={202: RunSchema},
)
async def trigger_job(request: ApiRequest) -> ApiResponse:
    """Add one run now, even to a paused job."""
    run = await request.backends.writes.trigger(
        request.tenant,
        request.path["job_id"],
        headers.idempotency_key(request.http),
        request.body.get("payload"),
        headers.traceparent(request.http),
    )
    return ApiResponse(
        public_form(run), 202, {"Location": f"/v1/tenants/{run.tenant}/runs/{run.id}"}
    )


@routes.add(
    "POST",
    "/jobs/{job_id}/backfill",
    scope="write",
    query=DryRunQuery,
    body=BackfillSchema,
    headers=headers.IDEMPOTENCY_KEY,
    responses={202: RunCountSchema},
)
async def backfill_job(request: ApiRequest) -> ApiResponse:
    """Add runs for the past occurrences in a range, 10,000 at most."""
    count = await request.backends.writes.backfill(
        request.tenant,
        request.path["job_id"],
        request.body["start"],
        request.body["end"],
        request.query["dry_run"],
        headers.request_key(request),
    )
    return ApiResponse({"runs": count}, 202)


@routes.add("GET", "/runs/{run_id}/payload", scope="read", responses={200: RunPayloadSchema})
async def get_run_payload(request: ApiRequest) -> ApiResponse:
    """Read the payload of a run's latest attempt.

    For a run with no attempt, it is the payload that one would have. A run that ended more than
    `TICKWELL_EVENT_DAYS` ago gives 404.
    """
    found = await request.backends.writes.get_run_payload(request.tenant, request.path["run_id"])
    return ApiResponse(asdict(found) | {"payload": Raw(found.payload)})


@routes.add(
    "POST",
    "/runs/{run_id}/cancel",
    scope="write",
    headers=headers.IDEMPOTENCY_KEY,
    responses={200: RunSchema, 202: RunSchema},
)
async def cancel_run(request: ApiRequest) -> ApiResponse:
    """Cancel a run.

    200 if it is cancelled, 202 if it is running and its holder will be told, 409 if it has ended.
    """
    run = await request.backends.writes.cancel_run(
        request.tenant, request.path["run_id"], headers.request_key(request)
    )
    return ApiResponse(public_form(run), 202 if run.is_open else 200)


@routes.add(
    "POST",
    "/runs/{run_id}/retry",
    scope="write",
    headers=headers.IDEMPOTENCY_KEY,
    responses={202: RunSchema},
)
async def retry_run(request: ApiRequest) -> ApiResponse:
    """Run a failed or cancelled run again, under the same id."""
    run = await request.backends.writes.retry_run(
        request.tenant, request.path["run_id"], headers.request_key(request)
    )
    return ApiResponse(public_form(run), 202)


_BY_FILTER = {
    "scope": "write",
    "all_tenants": True,
    "query": DryRunQuery,
    "body": RunFilterSchema,
    "headers": headers.IDEMPOTENCY_KEY,
    "responses": {202: RunCountSchema},
}


@routes.add("POST", "/batch/runs/cancel", **_BY_FILTER)
async def cancel_runs(request: ApiRequest) -> ApiResponse:
    """Cancel the open runs that match."""
    matching = RunFilter(request.tenant_or_all, **request.body)
    key = headers.request_key(request)
    count = await request.backends.writes.cancel_runs(matching, request.query["dry_run"], key)
    return ApiResponse({"runs": count}, 202)


@routes.add("POST", "/batch/runs/retry", **_BY_FILTER)
async def retry_runs(request: ApiRequest) -> ApiResponse:
    """Retry the failed runs that match."""
    matching = RunFilter(request.tenant_or_all, **request.body)
    key = headers.request_key(request)
    count = await request.backends.writes.retry_runs(matching, request.query["dry_run"], key)
    return ApiResponse({"runs": count}, 202)
