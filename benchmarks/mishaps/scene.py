"""Plays one mishap, and judges what the tenant and the bystanders saw against the aims."""

import asyncio
from contextlib import asynccontextmanager, suppress

import psutil

from benchmarks.mishaps.tenant import Tenant
from benchmarks.rig.arrivals import instant
from benchmarks.rig.held_calls import HeldCalls
from benchmarks.rig.system import now
from benchmarks.rig.usage import program_of

LATEST_RUN_MS, _SLOWEST_REQUEST_MS, _MOST_MEGABYTES = 500, 1000, 600
# After a command, so that each of the bystanders' jobs fires during what it set off.
_AFTERMATH_SECONDS = 1


class Scene:
    def __init__(self, system, bystanders, tenant, watch_seconds):
        self.system, self.watch_seconds = system, watch_seconds
        self.tenant, self.newcomer = Tenant(system, tenant), Tenant(system, f"new-{tenant}")
        self._bystanders, self._misses = bystanders, []
        self._began = self._set_up_at = now()
        self._peak = (0, "")

    async def play(self, mishap, sizes):
        """Gives the aims that were missed."""
        sampler = asyncio.create_task(self._sample_memory())
        async with self._at_most_once_call():
            self._began = self._set_up_at = now()
            try:
                await mishap(self, **sizes)
            except (AssertionError, OSError) as error:
                self.expect(False, f"it broke off: {error!r:.300}")
            ended = now()
        if self._set_up_at > self._began:
            await self._report("set-up", self._began, self._set_up_at)
        await self._report("mishap", self._set_up_at, ended)
        sampler.cancel()
        megabytes, program = self._peak
        print(f"  largest process: {megabytes:.0f} MB ({program})")
        self.expect(megabytes <= _MOST_MEGABYTES, f"{megabytes:.0f} MB")
        return self._misses

    def is_set_up(self):
        """The bystanders are watched during the set-up too, and it is reported apart."""
        self._set_up_at = now()

    def expect(self, holds, miss):
        if not holds:
            self._misses.append(miss)

    async def command(self, what, method, path, body=b"", within=None):
        """Times one of the tenant's own requests, which should take at most `within` seconds."""
        began = now()
        status, answer = await self.tenant.request(method, path, body)
        seconds = (now() - began) / 1000
        print(f"  {what}: {status} in {seconds:.2f} s")
        self.expect(status < 300, f"{what} gave {status}")
        self.expect(within is None or seconds <= within, f"{what} took {seconds:.1f} s")
        await asyncio.sleep(_AFTERMATH_SECONDS)
        return answer if status < 300 else None

    async def show_open_runs(self, when):
        count = await self.tenant.open_runs()
        print(f"  rows of open runs {when}: {count:,}")
        return count

    async def watch_open_runs_end(self, in_flight=0):
        """Until only those in flight are left, or the time to watch is over."""
        began = now()
        while (left := await self.tenant.open_runs()) > in_flight:
            if now() - began >= self.watch_seconds * 1000:
                break
            await asyncio.sleep(1)
        print(f"  rows of open runs {(now() - began) / 1000:.0f} s later: {left:,}")

    async def first_call(self, what, tenant, job_id, target, within=None):
        """Triggers a new job, whose one attempt must succeed, and gives that attempt."""
        run = await tenant.ended(await tenant.trigger(job_id, target, timeout_seconds=60))
        attempt = run["attempts"][-1] if run["attempts"] else {}
        if run["status"] != "succeeded":
            self.expect(False, f"{what}: {run['status']} ({attempt.get('error')})")
            return attempt
        ms = instant(attempt["ended_at"]) - instant(run["due_at"])
        print(f"  {what}: succeeded {ms} ms after it was due")
        self.expect(within is None or ms <= within * 1000, f"{what} took {ms} ms")
        return attempt

    @asynccontextmanager
    async def _at_most_once_call(self):
        """A third tenant's, which fails if its dispatcher loses its lease meanwhile."""
        careful = Tenant(self.system, "careful")
        async with HeldCalls() as held:
            run_id = await careful.trigger(
                "once", held.target, delivery="at_most_once", timeout_seconds=3600
            )
            await asyncio.wait_for(held.called.wait(), 120)
            yield
        status = (await careful.ended(run_id))["status"]
        print(f"  another's at_most_once call, in flight throughout: {status}")
        self.expect(status == "succeeded", f"the at_most_once call: {status}")

    async def _report(self, phase, start, end):
        seen = await self._bystanders.between(start, end)
        print(f"  bystanders during the {phase} ({(end - start) / 1000:.1f} s):")
        for kind, lateness in seen.lateness.items():
            print(f"    {kind:9}{lateness}")
            worst = lateness.at(100)
            self.expect(worst <= LATEST_RUN_MS, f"{kind} {worst:.0f} ms late in the {phase}")
        if slowest := seen.slowest:
            said = f"{slowest.what}, {slowest.ms:.0f} ms"
            print(f"    slowest request: {said}; failures: {dict(seen.failures) or 'none'}")
            self.expect(slowest.ms <= _SLOWEST_REQUEST_MS, f"{said} in the {phase}")
        self.expect(not seen.failures, f"{dict(seen.failures)} in the {phase}")

    async def _sample_memory(self):
        node = psutil.Process(self.system.node.process.pid)
        while True:
            family = [node, *node.children(recursive=True)]
            for _ in range(20):
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        megabytes = process.memory_info().rss / 1e6
                        if megabytes > self._peak[0]:
                            self._peak = megabytes, program_of(process)
                await asyncio.sleep(0.1)
