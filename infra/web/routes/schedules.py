"""The routes that preview a schedule without creating a job."""

import asyncio
import time

from commands.fairness.shares import Shares
from domain.errors import Invalid, NotFound
from domain.named_calendar import unknown_calendar
from domain.schedule.calendar import Calendar
from domain.schedule.preview import preview
from domain.schedule.schedule import Schedule
from domain.schedule.warnings import warnings_about
from domain.schedule.wording.description import describe
from domain.times import SECOND, Instant, format_instant
from infra.web.protocol.headers import KEY_NOT_NEEDED
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.schedules import PreviewRequestSchema, PreviewSchema

# All previews share one thread, round-robin by tenant or, if there is none, by client address.
_PREVIEW_THREAD = Shares("previews", total=1, per_tenant=1, max_waiting=100)

_PREVIEW = {
    "body": PreviewRequestSchema,
    "headers": KEY_NOT_NEEDED,
    "responses": {200: PreviewSchema},
}

routes = Routes("Schedules", prefix="/v1/schedules")
tenant_routes = Routes("Schedules", roles={"commands"})


@routes.add("POST", "/preview", scope=None, **_PREVIEW)
async def preview_schedule(request: ApiRequest) -> ApiResponse:
    """Show a schedule in words, with its next times."""
    if request.body["schedule"].calendar is not None:
        raise Invalid(
            "schedule.calendar",
            "a calendar belongs to a tenant; send this to /v1/tenants/{tenant}/schedules/preview",
        )
    return await _preview(request, request.http.remote_addr, None)


@tenant_routes.add("POST", "/schedules/preview", scope="read", **_PREVIEW)
async def preview_tenant_schedule(request: ApiRequest) -> ApiResponse:
    """Show a schedule that may name one of the tenant's calendars."""
    days = None
    if (name := request.body["schedule"].calendar) is not None:
        try:
            days = (await request.backends.writes.get_calendar(request.tenant, name)).days
        except NotFound:
            raise unknown_calendar(name) from None
    return await _preview(request, request.tenant, days)


async def _preview(request: ApiRequest, caller: str, calendar: Calendar | None) -> ApiResponse:
    schedule, after = request.body["schedule"], request.body.get("after")
    if after is None:
        after = int(time.time() * SECOND)
    # This runs in a thread, because computing a thousand rare occurrences on the event loop would
    # make a waiting lease request late.
    loop, count = asyncio.get_running_loop(), request.body["count"]
    body = await _PREVIEW_THREAD.run(
        caller,
        lambda: loop.run_in_executor(None, _serialize_preview, schedule, after, count, calendar),
    )
    return ApiResponse(body)


def _serialize_preview(
    schedule: Schedule, after: Instant, count: int, calendar: Calendar | None
) -> dict[str, object]:
    times = preview(schedule, after, count, calendar)
    body: dict[str, object] = {
        "times": list(map(format_instant, times)),
        "description": describe(schedule),
    }
    if warnings := warnings_about(schedule, after, calendar):
        body["warnings"] = warnings
    return body
