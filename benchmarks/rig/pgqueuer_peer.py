"""The same load in PgQueuer, on the same Postgres, with in-process handlers that do nothing."""

import asyncio
import multiprocessing
import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from benchmarks.rig.arrivals import Arrival, Lateness

_PROCESSES, _BATCH = 2, 500
_WARM_UP_SECONDS = 5
_POLL = timedelta(milliseconds=20)


async def herds(url, jobs, rounds):
    connection, queries = await _install(url)
    return [await _herd(url, connection, queries, jobs) for _ in range(rounds)]


async def steady(system, rate, seconds, windows):
    """Each second's jobs are enqueued 2 s ahead, so that the queue's table stays small."""
    url = system.services.postgres.url
    _, queries = await _install(url)
    first = int(time.time()) + 5
    start = first + _WARM_UP_SECONDS
    end = start + windows * seconds
    with multiprocessing.get_context("spawn").Pool(_PROCESSES) as pool:
        working = pool.starmap_async(_work, [(url, end)] * _PROCESSES)
        for second in range(first, end):
            await asyncio.sleep(second - 2 - time.time())
            if second == start:
                usage = system.usage()
            ahead = second - time.time()
            delays = [timedelta(seconds=ahead + n / rate) for n in range(rate)]
            await queries.enqueue(["work"] * rate, [b"{}"] * rate, [0] * rate, delays)
        print(f"  PgQueuer is the load here; {usage}")
        arrivals = _arrivals(await asyncio.to_thread(working.get))
    Lateness.of(arrivals, rate * (end - first))
    arrivals.sort(key=lambda arrival: arrival.run_id)
    size = rate * seconds
    offsets = range(rate * _WARM_UP_SECONDS, len(arrivals), size)
    return [Lateness.of(arrivals[offset : offset + size], size) for offset in offsets]


async def _install(url):
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    return connection, queries


async def _herd(url, connection, queries, jobs):
    await queries.enqueue(["work"] * jobs, [b"{}"] * jobs, [0] * jobs, [timedelta(hours=1)] * jobs)
    due_at = int(time.time() + 5)
    await connection.execute("UPDATE pgqueuer SET execute_after = to_timestamp($1)", due_at)
    await connection.execute("VACUUM ANALYZE pgqueuer")
    with multiprocessing.get_context("spawn").Pool(_PROCESSES) as pool:
        parts = await asyncio.to_thread(pool.starmap, _work, [(url, due_at)] * _PROCESSES)
    return Lateness.of(_arrivals(parts), jobs)


def _arrivals(parts):
    return [
        Arrival("", id, 1, due.timestamp() * 1000, at) for part in parts for id, due, at in part
    ]


def _work(url, due_at):
    return uvloop.run(_handle(url, due_at))


async def _handle(url, due_at):
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect(url))))
    # With the default it would sleep for 100 ms whenever a job is about to fall due.
    manager.min_dequeue_poll_interval = _POLL
    seen = []

    @manager.entrypoint("work")
    async def note(job):
        seen.append((job.id, job.execute_after, time.time() * 1000))

    running = asyncio.create_task(manager.run(_POLL, batch_size=_BATCH))
    while time.time() < max(due_at + 2, seen[-1][2] / 1000 + 1 if seen else 0):  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    manager.shutdown.set()
    await running
    return seen
