"""One tenant's requests to the node."""

import asyncio

from msgspec import json

from benchmarks.rig.system import now

NEVER = {"at": "2100-01-01T00:00:00Z"}
_ENDED = ("succeeded", "failed", "cancelled", "skipped")


class Tenant:
    def __init__(self, system, name):
        self.system, self.name = system, name

    async def request(self, method, path, body=b""):
        """The status and the answer, on a connection of its own."""
        encoded = body if isinstance(body, bytes) else json.encode(body)
        async with self.system.client() as client:
            status, answer = await client.exchange(
                method, f"/v1/tenants/{self.name}{path}", encoded
            )
        return status, json.decode(answer or b"null")

    async def must(self, method, path, body=b""):
        """The answer of a request that has to succeed. It is repeated after a 429."""
        while True:
            status, answer = await self.request(method, path, body)
            if status != 429:
                assert status < 300, f"{method} {path} gave {status}: {answer}"
                return answer
            await asyncio.sleep(1)

    async def trigger(self, job_id, target, **fields):
        """Writes a job that makes one attempt, triggers it, and gives the run's id."""
        job = {"schedule": NEVER, "target": target, "retry": {"max_attempts": 1}, **fields}
        await self.must("PUT", f"/jobs/{job_id}", job)
        return (await self.must("POST", f"/jobs/{job_id}/trigger"))["id"]

    async def ended(self, run_id, seconds=70):
        """The run once it has ended, or as it is after so many seconds."""
        deadline = now() + seconds * 1000
        while True:
            # While history lags, this gives 503.
            status, run = await self.request("GET", f"/runs/{run_id}")
            if status == 200 and (run["status"] in _ENDED or now() > deadline):
                return run
            assert status in (200, 503) and now() < deadline + 60_000, run
            await asyncio.sleep(0.2)

    async def open_runs(self):
        """Rows, of which one may stand for many occurrences."""
        count = f"SELECT count(*) FROM open_runs WHERE tenant = '{self.name}'"
        return (await asyncio.to_thread(self.system.sql, count))[0][0]
