"""The route that previews a schedule without creating a job."""

import asyncio
import time

from commands.fairness.shares import Shares
from domain.schedule.preview import preview
from domain.schedule.wording.description import describe
from domain.times import SECOND, format_instant
from infra.web.protocol.headers import KEY_NOT_NEEDED
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.schedules import PreviewRequestSchema, PreviewSchema

# A preview needs no access token, so all previews share one thread, round-robin by client address.
_PREVIEW_THREAD = Shares("previews", total=1, per_tenant=1, max_waiting=100)

routes = Routes("Schedules", prefix="/v1/schedules")


@routes.add(
    "POST",
    "/preview",
    scope=None,
    body=PreviewRequestSchema,
    headers=KEY_NOT_NEEDED,
    responses={200: PreviewSchema},
)
async def preview_schedule(request: ApiRequest) -> ApiResponse:
    """Show a schedule in words, with its next times."""
    schedule, after = request.body["schedule"], request.body.get("after")
    if after is None:
        after = int(time.time() * SECOND)
    # This runs in a thread, because computing a thousand rare occurrences on the event loop would
    # make a waiting lease request late.
    loop, count = asyncio.get_running_loop(), request.body["count"]
    times = await _PREVIEW_THREAD.run(
        request.http.remote_addr,
        lambda: loop.run_in_executor(None, preview, schedule, after, count),
    )
    return ApiResponse(
        {"times": list(map(format_instant, times)), "description": describe(schedule)}
    )
