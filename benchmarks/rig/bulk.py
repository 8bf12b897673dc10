"""Stores millions of jobs through the write side's own command, with no HTTP in between."""

import multiprocessing

from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.errors import RequestError
from domain.times import DAY, MINUTE
from infra.node.interpreter import tune_interpreter
from infra.postgres.store import PostgresStore

PAYLOAD = b'{"report":"sales"}'


def store_jobs(system, parts):
    """Each part is a tenant, a definition and a count."""
    parts = [
        (tenant, definition, min(count - done, 1000))
        for tenant, definition, count in parts
        for done in range(0, count, 1000)
    ]
    url = system.services.postgres.url
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.starmap(_store, [(url, parts[0::2]), (url, parts[1::2])])


def _store(url, parts):
    tune_interpreter()
    store, writes = PostgresStore(url, lease=MINUTE), []
    for number, (tenant, definition, count) in enumerate(parts, 1):
        writes += [JobWrite(tenant, None, definition, PAYLOAD)] * count
        if len(writes) >= 1000 or number == len(parts):
            results = job_writes.write_jobs(store, writes, DAY)
            assert not any(isinstance(result, RequestError) for result in results), results[:3]
            writes = []
