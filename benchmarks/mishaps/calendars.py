"""Mishaps in which one change of a calendar reaches very many jobs."""

import asyncio
from datetime import UTC, date, datetime, timedelta

from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import now, sleep_until, time_to_create
from domain.job.definition import Definition
from domain.job.target import HttpTarget, QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import SECOND

_PATH = "/calendars/work"
_HOLIDAYS = [str(date(2090, 1, 1) + timedelta(3 * n)) for n in range(1000)]
# A job's row would be several times this large if it held the holidays.
_MOST_BYTES = 600


async def daily_jobs(scene, jobs):
    """The day of the next run of every job is closed, in a calendar of 1,000 dates."""
    first = datetime.now(UTC) + timedelta(hours=12)
    schedule = Schedule(cron=f"0 {first.hour} * * *", calendar="work")
    await _set_up(scene, Definition(schedule, QueueTarget("idle")), jobs)
    began = now()
    await _close(scene, first.date())
    while (left := await _jobs_behind(scene)) and now() - began < scene.watch_seconds * SECOND:  # noqa: ASYNC110
        await asyncio.sleep(1)
    print(f"  jobs reached {(now() - began) / 1000:.0f} s later: {jobs - left:,} of {jobs:,}")
    size = await _number(scene, "SELECT max(length(state)) FROM jobs")
    print(f"  largest job: {size} bytes")
    scene.expect(size <= _MOST_BYTES, f"a job takes {size} bytes")


async def claimed_herd(scene, jobs):
    """The day is closed two seconds before webhooks that are claimed ahead fall due."""
    async with Receiver() as receiver:
        due_at = int(now()) + 20 * SECOND + time_to_create(2 * jobs)
        target = HttpTarget(receiver.job(None)["target"]["url"])
        await _set_up(scene, Definition(Schedule(at=due_at, calendar="work"), target), jobs)
        await sleep_until(due_at - 2 * SECOND)
        claimed = await _number(scene, "SELECT count(*) FROM open_runs", "running")
        print(f"  claimed ahead: {claimed:,}")
        scene.expect(claimed and now() < due_at - SECOND, "the herd was not claimed in time")
        await _close(scene, datetime.fromtimestamp(due_at / SECOND, UTC).date())
        await sleep_until(due_at + SECOND)
        await scene.watch_open_runs_end()
        print(f"  sent all the same: {len(receiver):,}")
        scene.expect(not len(receiver), "runs started on the closed day")


async def _set_up(scene, definition, jobs):
    await scene.tenant.must("PUT", _PATH, {"closed_dates": _HOLIDAYS})
    await asyncio.to_thread(store_jobs, scene.system, [(scene.tenant.name, definition, jobs)])
    scene.is_set_up()


async def _close(scene, day):
    body = {"closed_dates": [str(day), *_HOLIDAYS]}
    await scene.command("change the calendar", "PUT", _PATH, body, within=1)


async def _jobs_behind(scene):
    join = "calendar_jobs AS job JOIN calendars ON calendar = stream"
    return await _number(scene, f"SELECT count(*) FROM {join}", "job.version < calendars.version")


async def _number(scene, select, condition="true"):
    statement = f"{select} WHERE tenant = '{scene.tenant.name}' AND {condition}"
    return (await asyncio.to_thread(scene.system.sql, statement))[0][0]
