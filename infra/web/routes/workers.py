"""How workers take runs from a queue, and say how they went."""

from msgspec import Raw

from commands.requests import Leased
from domain.run.attempt import Result
from domain.times import SECOND, format_instant
from infra.web.node import WRITE_SIDE_ROLES
from infra.web.protocol.headers import KEY_NOT_NEEDED
from infra.web.protocol.route import LARGEST_BATCH_BODY, ApiRequest, ApiResponse, Routes
from infra.web.schemas import workers as schemas

routes = Routes("Workers", roles=WRITE_SIDE_ROLES)


@routes.add(
    "POST",
    "/queues/{queue}/leases",
    scope="work",
    all_tenants=True,
    body=schemas.LeaseRequestSchema,
    read=schemas.read_lease_request,
    body_limit=LARGEST_BATCH_BODY,
    answers={200: schemas.LeasedRunsSchema},
)
async def lease_runs(call: ApiRequest) -> ApiResponse:
    """Wait for due runs, and take them.

    The answer comes as soon as any is due, and is empty when the wait is over.

    Any `reports` are recorded before the wait begins, and the answer has their `results`. If they
    cannot be recorded, the answer is an error and no run is leased.
    """
    asked: schemas.LeaseRequest = call.body
    answer = {} if asked.reports is None else await _record(call, asked.reports)
    if asked.reports:
        asked.reports.clear()
    call.release_body()
    leased = await call.node.writes.lease(
        call.tenant_or_all,
        call.path["queue"],
        asked.worker or "worker",
        asked.max_runs,
        asked.wait,
        asked.lease_for,
        call.hung_up,
    )
    return ApiResponse({"runs": [leased_form(run) for run in leased], **answer})


def leased_form(run: Leased) -> dict[str, object]:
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
    }


@routes.add(
    "POST",
    "/heartbeats",
    scope="work",
    all_tenants=True,
    body=schemas.HeartbeatsSchema,
    read=schemas.read_heartbeats,
    headers=KEY_NOT_NEEDED,
    answers={200: schemas.HeartbeatResultsSchema},
)
async def send_heartbeats(call: ApiRequest) -> ApiResponse:
    """Renew leases, and learn of cancellations."""
    states = await call.node.writes.heartbeat(call.tenant_or_all, call.body)
    pairs = zip(call.body, states, strict=True)
    return ApiResponse({"results": [{"token": token, "state": state} for token, state in pairs]})


@routes.add(
    "POST",
    "/reports",
    scope="work",
    all_tenants=True,
    body=schemas.ReportsSchema,
    read=schemas.read_reports,
    headers=KEY_NOT_NEEDED,
    body_limit=LARGEST_BATCH_BODY,
    answers={200: schemas.ReportResultsSchema},
)
async def send_reports(call: ApiRequest) -> ApiResponse:
    """Say how attempts ended.

    A repeated report is `recorded` again, and changes nothing.
    """
    return ApiResponse(await _record(call, call.body))


async def _record(call: ApiRequest, reports: list[tuple[str, Result]]) -> dict[str, object]:
    receipts = await call.node.writes.report(call.tenant_or_all, reports) if reports else []
    pairs = zip(reports, receipts, strict=True)
    return {"results": [{"token": token, "result": result} for (token, _), result in pairs]}
