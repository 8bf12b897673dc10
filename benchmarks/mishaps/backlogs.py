"""Mishaps in which runs pile up."""

import asyncio

from benchmarks.mishaps.scene import LATEST_RUN_MS
from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.cadence import Cadence
from benchmarks.rig.held_calls import HeldCalls
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import now, sleep_until
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.job_runs.new_runs import MAX_BACKFILLED
from domain.schedule.schedule import Schedule
from domain.times import SECOND, format_instant

_IN_FLIGHT = 10
_JOB = "/jobs/behind"


async def queue_backlog(scene, runs):
    """A job whose worker was away is paused, resumed, edited and deleted, with runs leased."""
    await _fall_behind(scene, runs, target={"type": "queue", "queue": "away"})
    lease = {"max_runs": _IN_FLIGHT, "lease_seconds": 600}
    assert (await scene.tenant.must("POST", "/queues/away/leases", lease))["runs"]
    await _command_the_job(scene)


async def webhook_backlog(scene, runs):
    """The same for a webhook behind the tenant's limit, whose calls a dispatcher holds."""
    async with HeldCalls() as held:
        await scene.tenant.must("PUT", "/limits", {"max_in_flight": _IN_FLIGHT})
        await _fall_behind(scene, runs, target=held.target)
        await asyncio.wait_for(held.called.wait(), 60)
        await _command_the_job(scene)


async def pause_after(scene, runs):
    """A webhook with a backlog begins to fail, and reaches `pause_after`."""
    async with HeldCalls() as held:
        await scene.tenant.must("PUT", "/limits", {"max_in_flight": _IN_FLIGHT})
        policies = {"retry": {"max_attempts": 1}, "on_failure": {"pause_after": 3}}
        await _fall_behind(scene, runs, target=held.target, **policies)
        await asyncio.wait_for(held.called.wait(), 60)
        scene.is_set_up()
        began = now()
        held.answer(500)
        async with asyncio.timeout(120):
            while (await scene.tenant.must("GET", _JOB))["status"] != "paused":  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        print(f"  paused {(now() - began) / 1000:.2f} s after its calls began to fail")
        await asyncio.sleep(scene.watch_seconds)
        await scene.show_open_runs("afterwards")


async def no_worker(scene, jobs):
    """Jobs that fire every second have no worker, and are then all paused."""
    definition = Definition(Schedule(every=SECOND), QueueTarget("away"))
    await asyncio.to_thread(store_jobs, scene.system, [(scene.tenant.name, definition, jobs)])
    scene.is_set_up()
    for _ in range(2):
        await scene.show_open_runs("so far")
        await asyncio.sleep(scene.watch_seconds / 2)
    await scene.show_open_runs("before the pause")
    within = 10 * max(jobs / 20_000, 1)
    answer = await scene.command("pause all", "POST", "/batch/jobs/pause", {"all": True}, within)
    scene.expect(not answer or answer["jobs"] == jobs, f"the pause answered {answer}")
    await scene.show_open_runs("after it")


async def throttles(scene, runs, throttles):
    """Each throttle has a job that fires every 10 s, and a backlog waits behind one more."""
    tenant, caps = scene.tenant, {"max_in_flight": 2, "max_starts_per_second": 5}
    names = [f"partner{number}" for number in range(throttles)]
    unwritten = iter([*names, "behind"])

    async def write_throttles():
        for name in unwritten:
            await tenant.must("PUT", f"/throttles/{name}", caps)

    await asyncio.gather(*(write_throttles() for _ in range(4)))
    async with Receiver() as behind, Receiver() as throttled, Receiver() as free:
        job = behind.job(None, throttle="behind")
        del job["schedule"]
        await _fall_behind(scene, runs, **job)
        first = int(now()) + 2000 + throttles // 2
        end = first + int(scene.watch_seconds * 1000)
        spread, steady = Cadence(first, max(throttles // 10, 1), throttles), Cadence(first, 5, 5)
        pairs = zip(spread.schedules(), names, strict=True)
        jobs = [throttled.job(schedule, throttle=name) for schedule, name in pairs]
        await scene.system.create([(tenant.name, jobs + list(map(free.job, steady.schedules())))])
        await sleep_until(first)
        scene.is_set_up()
        await sleep_until(end + LATEST_RUN_MS)
        started = sum(first <= each.at < end for each in behind.take_arrivals())
        print(f"  of the backlog, at 5 a second, {started} started in {scene.watch_seconds:g} s")
        scene.expect(0 < started <= 5 * (scene.watch_seconds + 1), f"{started} of the backlog")
        for what, target, cadence in (("other", throttled, spread), ("no", free, steady)):
            arrivals = [each for each in target.take_arrivals() if each.scheduled_at < end]
            lateness = Lateness(sorted(each.lateness for each in arrivals) or [float("inf")])
            print(f"  its runs with {what} throttles: {lateness}")
            is_whole = len(arrivals) == cadence.runs_between(first, end)
            is_punctual = is_whole and lateness.at(100) <= LATEST_RUN_MS
            scene.expect(is_punctual, f"its runs with {what} throttles were late")
        await scene.command("pause all", "POST", "/batch/jobs/pause", {"all": True})


async def _fall_behind(scene, runs, **fields):
    """Writes a job that fires every second, and backfills that many of its past occurrences."""
    first = (int(now()) // SECOND - runs) * SECOND
    schedule = {"every_seconds": 1, "starts_at": format_instant(first)}
    await scene.tenant.must("PUT", _JOB, {"schedule": schedule, "timeout_seconds": 3600, **fields})
    slowest = 0
    for done in range(0, runs, MAX_BACKFILLED):
        count, began = min(MAX_BACKFILLED, runs - done), now()
        start, end = (format_instant(first + n * SECOND) for n in (done, done + count))
        answer = await scene.tenant.must("POST", f"{_JOB}/backfill", {"from": start, "to": end})
        assert answer["runs"] == count, answer
        slowest = max(slowest, now() - began)
    print(f"  slowest backfill: {slowest / 1000:.2f} s")
    await scene.show_open_runs("after the backfills")


async def _command_the_job(scene):
    scene.is_set_up()
    await scene.command("pause", "POST", f"{_JOB}/pause", within=1)
    await scene.command("resume", "POST", f"{_JOB}/resume", within=1)
    await scene.command("edit", "PATCH", _JOB, {"priority": "high"}, within=1)
    await scene.command("delete", "DELETE", _JOB, within=1)
    await scene.watch_open_runs_end(_IN_FLIGHT)
