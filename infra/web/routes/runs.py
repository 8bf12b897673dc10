"""Commands that add runs, or change them."""

from typing import get_args

from commands.requests import RunFilter
from domain.job.target import TargetType
from domain.run.public import public_form
from domain.run.run import PUBLIC_STATUSES, SkipReason, Trigger
from infra.web.protocol import headers
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.routes.jobs import DryRunQuery
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Choice, Flag, JobId, Name, Number, Text, Time, Whole
from infra.web.schemas.filters import FilterSchema, RangeSchema

routes = Routes("Runs", roles={"commands"})


class RunSchema(Schema):
    tenant = Name(required=True)
    id = Text(required=True)
    job_id = JobId(required=True)
    job_version = Whole(required=True)
    target_type = Choice(get_args(TargetType), required=True)
    trigger = Choice(get_args(Trigger), required=True)
    status = Choice(PUBLIC_STATUSES, required=True)
    cancel_requested = Flag(required=True)
    scheduled_at = Time("The nominal time.", required=True)
    due_at = Time("The nominal time plus the job's jitter.", required=True)
    started_at = Time("Of the first attempt.", required=True, allow_none=True)
    ended_at = Time(required=True, allow_none=True)
    duration_seconds = Number("The time that its attempts took.", required=True, allow_none=True)
    attempt_count = Whole(required=True)
    next_attempt_at = Time(required=True, allow_none=True)
    error = Text("Of the latest attempt.", required=True, allow_none=True)
    skip_reason = Choice(get_args(SkipReason), required=True, allow_none=True)
    occurrences = Whole("More than 1 if it stands for a skipped stretch.", required=True)


class BackfillSchema(RangeSchema):
    start = Time("Inclusive.", data_key="from", required=True)
    end = Time("Exclusive.", data_key="to", required=True)


class RunFilterSchema(FilterSchema, RangeSchema):
    """A run must match every part. With no part, `all` must be true."""

    job_id = JobId()
    trigger = Choice(get_args(Trigger))


class RunCountSchema(Schema):
    runs = Whole(required=True)


@routes.add(
    "POST",
    "/jobs/{job_id}/trigger",
    scope="write",
    headers=headers.IDEMPOTENCY_KEY,
    answers={202: RunSchema},
)
async def trigger_job(call: ApiRequest) -> ApiResponse:
    """Add one run now, even to a paused job."""
    key = headers.idempotency_key(call.request)
    run = await call.node.writes.trigger(call.tenant, call.path["job_id"], key)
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
    answers={202: RunCountSchema},
)
async def backfill_job(call: ApiRequest) -> ApiResponse:
    """Add runs for the past occurrences in a range, 10,000 at most."""
    count = await call.node.writes.backfill(
        call.tenant,
        call.path["job_id"],
        call.body["start"],
        call.body["end"],
        call.query["dry_run"],
        headers.request_key(call),
    )
    return ApiResponse({"runs": count}, 202)


@routes.add(
    "POST",
    "/runs/{run_id}/cancel",
    scope="write",
    headers=headers.IDEMPOTENCY_KEY,
    answers={200: RunSchema, 202: RunSchema},
)
async def cancel_run(call: ApiRequest) -> ApiResponse:
    """Cancel a run.

    200 if it is cancelled, 202 if it is running and its holder will be told, 409 if it has ended.
    """
    run = await call.node.writes.cancel_run(
        call.tenant, call.path["run_id"], headers.request_key(call)
    )
    return ApiResponse(public_form(run), 202 if run.is_open else 200)


@routes.add(
    "POST",
    "/runs/{run_id}/retry",
    scope="write",
    headers=headers.IDEMPOTENCY_KEY,
    answers={202: RunSchema},
)
async def retry_run(call: ApiRequest) -> ApiResponse:
    """Run a failed or cancelled run again, under the same id."""
    run = await call.node.writes.retry_run(
        call.tenant, call.path["run_id"], headers.request_key(call)
    )
    return ApiResponse(public_form(run), 202)


_BY_FILTER = {
    "scope": "write",
    "all_tenants": True,
    "query": DryRunQuery,
    "body": RunFilterSchema,
    "headers": headers.IDEMPOTENCY_KEY,
    "answers": {202: RunCountSchema},
}


@routes.add("POST", "/batch/runs/cancel", **_BY_FILTER)
async def cancel_runs(call: ApiRequest) -> ApiResponse:
    """Cancel the open runs that match."""
    matching = RunFilter(call.tenant_or_all, **call.body)
    key = headers.request_key(call)
    count = await call.node.writes.cancel_runs(matching, call.query["dry_run"], key)
    return ApiResponse({"runs": count}, 202)


@routes.add("POST", "/batch/runs/retry", **_BY_FILTER)
async def retry_runs(call: ApiRequest) -> ApiResponse:
    """Retry the failed runs that match."""
    matching = RunFilter(call.tenant_or_all, **call.body)
    key = headers.request_key(call)
    count = await call.node.writes.retry_runs(matching, call.query["dry_run"], key)
    return ApiResponse({"runs": count}, 202)
