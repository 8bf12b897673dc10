"""Trying a schedule out, with no job."""

import asyncio
import time

from commands.fairness.shares import Shares
from domain.schedule.preview import preview
from domain.schedule.wording.description import describe
from domain.times import SECOND, format_instant
from infra.web.protocol.headers import KEY_NOT_NEEDED
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Inner, Items, Text, Time, Whole
from infra.web.schemas.schedules import ScheduleSchema

# Anyone may ask for a preview, so all of them get one thread, and client addresses take turns.
_TURNS = Shares("previews", total=1, per_tenant=1, max_waiting=100)

routes = Routes("Schedules", prefix="/v1/schedules")


class PreviewRequestSchema(Schema):
    example = {"schedule": {"cron": "0 2 * * *", "timezone": "America/Chicago"}}

    schedule = Inner(ScheduleSchema, required=True)
    after = Time("By default, now.", allow_none=True)
    count = Whole(least=1, most=1000, load_default=5)


class PreviewSchema(Schema):
    times = Items(Time(), "Nominal times, strictly after `after`.", required=True)
    description = Text(required=True, examples=["At 02:00 every day"])


@routes.add(
    "POST",
    "/preview",
    scope=None,
    body=PreviewRequestSchema,
    headers=KEY_NOT_NEEDED,
    answers={200: PreviewSchema},
)
async def preview_schedule(call: ApiRequest) -> ApiResponse:
    """Show a schedule in words, with its next times."""
    schedule, after = call.body["schedule"], call.body.get("after")
    if after is None:
        after = int(time.time() * SECOND)
    # A thousand rare occurrences take long enough to make a waiting lease request late.
    loop, count = asyncio.get_running_loop(), call.body["count"]
    times = await _TURNS.run(
        call.request.remote_addr,
        lambda: loop.run_in_executor(None, preview, schedule, after, count),
    )
    return ApiResponse(
        {"times": list(map(format_instant, times)), "description": describe(schedule)}
    )
