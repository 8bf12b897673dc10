"""The routes by which workers lease runs from a queue, send heartbeats and report outcomes."""

from msgspec import Raw

from commands.requests import Leased
from domain.run.attempt import Result
from domain.times import SECOND, format_instant
from infra.web.backends import WRITE_SIDE_ROLES
from infra.web.protocol.headers import KEY_NOT_NEEDED
from infra.web.protocol.route import MAX_BATCH_BYTES, ApiRequest, ApiResponse, Routes
from infra.web.schemas import worker_bodies
from infra.web.schemas import workers as schemas

routes = Routes("Workers", roles=WRITE_SIDE_ROLES)


@routes.add(
    "POST",
    "/queues/{queue}/leases",
    scope="work",
    all_tenants=True,
    body=schemas.LeaseRequestSchema,
    parse_body=worker_bodies.parse_lease_request,
    body_limit=MAX_BATCH_BYTES,
    responses={200: schemas.LeasedRunsSchema},
)
async def lease_runs(request: ApiRequest) -> ApiResponse:
    """Wait for due runs, and take them.

    The response comes as soon as any is due, and is empty when the wait is over.

    Any `reports` are recorded before the wait begins, and the response has their `results`. If they
    cannot be recorded, the response is an error and no run is leased.
    """
    body: worker_bodies.LeaseRequest = request.body
    recorded = {} if body.reports is None else await _record(request, body.reports)
    # The wait may last a minute, so the memory of the reports is freed first.
    if body.reports:
        body.reports.clear()
    request.release_body()
    leased = await request.backends.writes.lease(
        request.tenant_or_all,
        request.path["queue"],
        body.worker or "worker",
        body.max_runs,
        body.wait,
        body.lease_for,
        request.hung_up,
    )
    return ApiResponse({"runs": [_serialize_leased_run(run) for run in leased], **recorded})


def _serialize_leased_run(run: Leased) -> dict[str, object]:
    return {
        "tenant": run.tenant,
        "run_id": run.run_id,
        "job_id": run.job_id,
        "attempt": run.attempt,
        "scheduled_at": format_instant(run.scheduled_at),
        "deadline": format_instant(run.deadline),
        "lease_expires_at": format_instant(run.lease_expires_at),
        "payload": Raw(run.payload),
        "token": run.token,
        "seconds_left": run.time_left / SECOND,
        "delivery": run.delivery,
        "overlap": run.overlap,
        "trigger": run.trigger,
        "labels": run.labels,
        "traceparent": run.traceparent,
    }


@routes.add(
    "POST",
    "/heartbeats",
    scope="work",
    all_tenants=True,
    body=schemas.HeartbeatsSchema,
    parse_body=worker_bodies.parse_heartbeats,
    headers=KEY_NOT_NEEDED,
    responses={200: schemas.HeartbeatResultsSchema},
)
async def send_heartbeats(request: ApiRequest) -> ApiResponse:
    """Renew leases, and learn of cancellations."""
    states = await request.backends.writes.heartbeat(request.tenant_or_all, request.body)
    pairs = zip(request.body, states, strict=True)
    return ApiResponse({"results": [{"token": token, "state": state} for token, state in pairs]})


@routes.add(
    "POST",
    "/reports",
    scope="work",
    all_tenants=True,
    body=schemas.ReportsSchema,
    parse_body=worker_bodies.parse_reports,
    headers=KEY_NOT_NEEDED,
    body_limit=MAX_BATCH_BYTES,
    responses={200: schemas.ReportResultsSchema},
)
async def send_reports(request: ApiRequest) -> ApiResponse:
    """Say how attempts ended.

    A repeated report is `recorded` again, and changes nothing.
    """
    return ApiResponse(await _record(request, request.body))


async def _record(request: ApiRequest, reports: list[tuple[str, Result]]) -> dict[str, object]:
    receipts = (
        await request.backends.writes.report(request.tenant_or_all, reports) if reports else []
    )
    pairs = zip(reports, receipts, strict=True)
    return {"results": [{"token": token, "result": result} for (token, _), result in pairs]}
