"""Small tenants with webhooks and workers of their own, who also write and read all the time."""

import asyncio
import itertools
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

from msgspec import json

from benchmarks.mishaps.tenant import NEVER
from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.cadence import Cadence
from benchmarks.rig.fleet import QUEUE, arrivals_of, decode_runs, queue_job
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import now, sleep_until

_TENANTS = [f"small{n}" for n in range(3)]
_JOBS = 4  # of each kind for each tenant, and each fires every second
_REQUEST_GAP = 0.25
_PATIENCE_MS = 60_000


class Request(NamedTuple):
    what: str
    began: float
    ms: float
    failure: str | None


class Experience(NamedTuple):
    """What the bystanders saw in a span of time."""

    lateness: dict  # by kind of target
    slowest: Request | None
    failures: Counter


class Bystanders(AsyncExitStack):
    def __init__(self, system):
        super().__init__()
        self._system, self._requests, self._under_way = system, [], []
        self._arrivals = {"webhooks": [], "workers": []}

    async def __aenter__(self):
        self._receiver = await self.enter_async_context(Receiver())
        self._cadence = Cadence(int(now() + 2000), _JOBS, _JOBS)
        schedules = self._cadence.schedules()
        jobs = [make(each) for each in schedules for make in (self._receiver.job, queue_job)]
        await self._system.create([(tenant, jobs) for tenant in _TENANTS])
        for work in (*map(self._work, _TENANTS), self._write(), self._read()):
            self.callback(asyncio.create_task(work).cancel)
        # The first runs and requests load code and open connections.
        await sleep_until(self._cadence.first + 1000)
        return self

    async def between(self, start, end):
        """Waits for the runs that were due, and the requests that were made, in that span."""
        start, end = int(start), int(end)
        expected = len(_TENANTS) * self._cadence.runs_between(start, end)
        deadline = now() + _PATIENCE_MS
        while True:
            self._arrivals["webhooks"] += self._receiver.take_arrivals()
            due = {
                kind: [each for each in arrivals if start <= each.scheduled_at < end]
                for kind, arrivals in self._arrivals.items()
            }
            arrived = {kind: len({each.run_id for each in due[kind]}) for kind in due}
            unanswered = sum(start <= began < end for began in self._under_way)
            if (min(arrived.values()) >= expected and not unanswered) or now() > deadline:
                break
            await asyncio.sleep(0.1)
        requests = [each for each in self._requests if start <= each.began < end]
        failures = Counter(f"{each.what}: {each.failure}" for each in requests if each.failure)
        failures["request never answered"] = unanswered
        for kind, count in arrived.items():
            failures[f"{kind}: run never came"] = expected - count
            failures[f"{kind}: run came twice"] = len(due[kind]) - count
            failures[f"{kind}: run came early"] = sum(each.lateness < 0 for each in due[kind])
        return Experience(
            {k: Lateness(sorted(each.lateness for each in due[k])) for k in due if due[k]},
            max(requests, key=lambda each: each.ms, default=None),
            +failures,
        )

    async def _work(self, tenant):
        """It always has a lease request waiting, and reports on another connection."""
        lease = {"max_runs": 100, "lease_seconds": 600}
        async with self._system.client() as leases, asyncio.TaskGroup() as tasks:
            finished = asyncio.Queue()
            tasks.create_task(self._report(tenant, finished))
            while True:
                path = f"{tenant}/queues/{QUEUE}/leases"
                answer = await self._request(leases, "POST", path, lease, "lease", waits=True)
                if answer and (runs := decode_runs(answer)):
                    self._arrivals["workers"] += arrivals_of([(leases.answered_at, runs)])
                    finished.put_nowait(runs)

    async def _report(self, tenant, finished):
        async with self._system.client() as client:
            while runs := await finished.get():
                body = {"reports": [{"token": r.token, "outcome": "succeeded"} for r in runs]}
                await self._request(client, "POST", f"{tenant}/reports", body, "report")

    async def _write(self):
        async with self._system.client() as client:
            for number, tenant in enumerate(itertools.cycle(_TENANTS)):
                job = queue_job(NEVER, description=f"edit {number}")
                await self._request(client, "PUT", f"{tenant}/jobs/edited", job, "PUT")
                await asyncio.sleep(_REQUEST_GAP)

    async def _read(self):
        """A job comes from Postgres, and a list of runs from ClickHouse."""
        async with self._system.client() as client:
            tenant = _TENANTS[0]
            await self._request(client, "PUT", f"{tenant}/jobs/read", queue_job(NEVER), "PUT")
            for path in itertools.cycle(("jobs/read", "jobs/read", "runs?limit=10")):
                await self._request(client, "GET", f"{tenant}/{path}", None, f"GET /{path}")
                await asyncio.sleep(_REQUEST_GAP)

    async def _request(self, client, method, path, body, what, waits=False):
        """Gives the answer, or None after a failure. One that `waits` by design is not timed."""
        began, encoded = now(), json.encode(body) if body else b""
        under_way = [] if waits else self._under_way
        under_way.append(began)
        try:
            status, answer = await client.exchange(method, f"/v1/tenants/{path}", encoded)
            failure = str(status) if status >= 300 else None
            if what == "report" and b'"stale"' in answer:
                failure = "stale"
        except OSError as error:
            failure = type(error).__name__
        under_way.remove(began)
        self._requests.append(Request(what, began, 0 if waits else now() - began, failure))
        if failure:
            await asyncio.sleep(0.1)
            return None
        return answer
