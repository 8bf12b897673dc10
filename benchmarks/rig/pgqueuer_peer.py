"""The same herd in PgQueuer, on the same Postgres, with in-process handlers that do nothing."""

import asyncio
import multiprocessing
import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from benchmarks.rig.arrivals import Arrival, Lateness

_PROCESSES, _BATCH = 2, 500


async def herds(url, jobs, rounds):
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    return [await _herd(url, connection, queries, jobs) for _ in range(rounds)]


async def _herd(url, connection, queries, jobs):
    await queries.enqueue(["work"] * jobs, [b"{}"] * jobs, [0] * jobs, [timedelta(hours=1)] * jobs)
    due_at = int(time.time() + 5)
    await connection.execute("UPDATE pgqueuer SET execute_after = to_timestamp($1)", due_at)
    await connection.execute("VACUUM ANALYZE pgqueuer")
    with multiprocessing.get_context("spawn").Pool(_PROCESSES) as pool:
        parts = await asyncio.to_thread(pool.starmap, _work, [(url, due_at)] * _PROCESSES)
    arrivals = [Arrival("", id, 1, due_at * 1000, at) for part in parts for id, at in part]
    return Lateness.of(arrivals, jobs)


def _work(url, due_at):
    return uvloop.run(_handle(url, due_at))


async def _handle(url, due_at):
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(url))))
    seen = []

    @manager.entrypoint("work")
    async def note(job):
        seen.append((job.id, time.time() * 1000))

    running = asyncio.create_task(manager.run(timedelta(milliseconds=20), batch_size=_BATCH))
    while time.time() < max(due_at + 2, seen[-1][1] / 1000 + 1 if seen else 0):  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    manager.shutdown.set()
    await running
    return seen
