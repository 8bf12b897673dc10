"""Workers that lease for all tenants, note the time, report, and ask again at once."""

import asyncio
from collections import Counter

from msgspec import Struct, json

from benchmarks.rig.arrivals import Arrival, instant

QUEUE = "work"


class _Run(Struct, gc=False):
    tenant: str
    run_id: str
    attempt: int
    scheduled_at: str
    token: str


class _Answer(Struct):
    runs: list[_Run]


_decode = json.Decoder(_Answer).decode


def decode_runs(answer):
    return _decode(answer).runs


def arrivals_of(answers):
    """Each answer is its time and its runs."""
    return [
        Arrival(run.tenant, run.run_id, run.attempt, instant(run.scheduled_at), at)
        for at, runs in answers
        for run in runs
    ]


def queue_job(schedule, **fields):
    target = {"type": "queue", "queue": QUEUE}
    return {"schedule": schedule, "target": target, "payload": {"report": "sales"}, **fields}


class Fleet:
    """The runs of the tenant "failing" fail, and those of "hanging" are never reported."""

    def __init__(self, system, workers, max_runs=1000):
        self.system, self.workers = system, workers
        self.body = json.encode({"max_runs": max_runs, "wait_seconds": 60, "lease_seconds": 600})
        self.answers, self.count, self.others = [], 0, Counter()
        self.reports = asyncio.Queue()

    async def __aenter__(self):
        self.tasks = [asyncio.create_task(self.lease()) for _ in range(self.workers)]
        self.tasks += [asyncio.create_task(self.report()) for _ in range(min(self.workers, 8))]
        return self

    async def __aexit__(self, *_):
        for task in self.tasks:
            if task.done():
                task.result()
            task.cancel()

    def __len__(self):
        return self.count

    async def lease(self):
        async with self.system.client() as client:
            while True:
                answer = await client.post(f"/v1/tenants/-/queues/{QUEUE}/leases", self.body)
                if runs := decode_runs(answer):
                    self.answers.append((client.answered_at, runs))
                    self.count += len(runs)
                    self.reports.put_nowait(runs)

    async def report(self):
        async with self.system.client() as client:
            while True:
                runs = await self.reports.get()
                reports = [
                    {
                        "token": r.token,
                        "outcome": "failed" if r.tenant == "failing" else "succeeded",
                    }
                    for r in runs
                    if r.tenant != "hanging"
                ]
                if reports:
                    answer = await client.post("/v1/tenants/-/reports", {"reports": reports})
                    assert b'"stale"' not in answer
                self.reports.task_done()

    async def all_reported(self):
        await self.reports.join()

    def take_arrivals(self):
        answers, self.answers, self.count = self.answers, [], 0
        arrivals = arrivals_of(answers)
        names = {"failing": "failed", "hanging": "hung"}
        self.others.update(names[each.tenant] for each in arrivals if each.tenant in names)
        return [each for each in arrivals if each.tenant not in names]
