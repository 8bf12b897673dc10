"""Mishaps in which one tenant writes a great deal at once."""

import asyncio
import secrets

from msgspec import json

from benchmarks.mishaps.tenant import NEVER
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.fleet import queue_job
from benchmarks.rig.system import now
from commands.transactions import chunks
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import DAY

_PAYLOAD_BYTES, _JOBS_IN_32_MIB = 256 * 1024, 127


async def large_batches(scene, clients):
    """Each client sends a batch of 32 MiB, of payloads of 256 KiB."""
    # With its quotes, each is as large as a payload may be.
    payloads = (secrets.token_hex(_PAYLOAD_BYTES // 2 - 1) for _ in range(_JOBS_IN_32_MIB))
    body = await asyncio.to_thread(
        lambda: json.encode({"jobs": [queue_job(NEVER, payload=each) for each in payloads]})
    )
    await _send_together(scene, [body] * clients)


async def edits(scene, edits):
    """Batches of 1,000 edits of one job that fires every second are sent together."""
    jobs = [queue_job({"every_seconds": 1}, id="edited", payload=n) for n in range(edits)]
    await _send_together(scene, [json.encode({"jobs": batch}) for batch in chunks(jobs, 1000)])
    await scene.tenant.must("DELETE", "/jobs/edited")


async def idle_jobs(scene, jobs):
    """Jobs that have nothing due are all paused."""
    await _store_idle_jobs(scene, jobs)
    answer = await scene.command("pause all", "POST", "/batch/jobs/pause", {"all": True})
    scene.expect(not answer or answer["jobs"] == jobs, f"the pause answered {answer}")


async def erasure(scene, jobs):
    """A tenant with many jobs is erased."""
    await _store_idle_jobs(scene, jobs)
    began, step = now(), "postgres"
    await scene.command("erase", "DELETE", "", within=1)
    while step != "done" and now() - began < scene.watch_seconds * 1000:
        progress = await scene.tenant.must("GET", "/erasure")
        if progress["step"] != step:
            print(f"  the step {step} had ended after {(now() - began) / 1000:.0f} s")
        step = progress["step"]
        await asyncio.sleep(1)
    if step != "done":
        print(f"  still at the step {step} when the time to watch was over")


async def _store_idle_jobs(scene, jobs):
    definition = Definition(Schedule(every=DAY, starts_at=int(now()) + DAY), QueueTarget("idle"))
    await asyncio.to_thread(store_jobs, scene.system, [(scene.tenant.name, definition, jobs)])
    scene.is_set_up()


async def _send_together(scene, bodies):
    began = now()
    answers = await asyncio.gather(*(scene.tenant.must("POST", "/batch/jobs", b) for b in bodies))
    print(f"  {len(bodies)} batches: {(now() - began) / 1000:.2f} s, with any waits after a 429")
    problems = [each for answer in answers for each in answer["results"] if "problem" in each]
    scene.expect(not problems, f"{len(problems)} jobs were refused: {problems[:1]}")
    # The read side has yet to take them in.
    await asyncio.sleep(min(scene.watch_seconds, 2))
