"""Fresh local servers and one node with default settings, for one workload."""

import asyncio
import gc
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import uvloop
from msgspec import json

from benchmarks.rig.arrivals import instant
from benchmarks.rig.build import python_build
from benchmarks.rig.client import Client
from benchmarks.rig.usage import Usage
from commands.transactions import chunks
from infra.local.services import running_services
from tests.support.node import Cluster

WRITE_SIDE = "commands,scheduler"


class System:
    def __init__(self, services, cluster):
        self.services, self.cluster, self.node = services, cluster, None

    def start(self, roles=None, **env):
        self.node = self.cluster.start(roles, {"TICKWELL_PROCESSES": None, **env})
        return self

    def client(self):
        return Client(self.node.port)

    def usage(self):
        servers = {server.name: server.pid for server in self.services.servers}
        return Usage({"node": self.node.process.pid, **servers} if self.node else servers)

    def sql(self, statement):
        with psycopg.connect(self.services.postgres.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def snapshot_held(self):
        """As pg_dump holds one: in one transaction, with the weakest lock on every table."""
        with psycopg.connect(self.services.postgres.url, autocommit=True) as connection:
            connection.execute("SET idle_in_transaction_session_timeout = 0")
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            names = "SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables"
            (tables,) = connection.execute(names).fetchone()
            connection.execute(f"LOCK TABLE {tables} IN ACCESS SHARE MODE")
            ask = "SELECT pg_current_snapshot()::text"
            snapshot = connection.execute(ask).fetchone()
            yield
            assert connection.execute(ask).fetchone() == snapshot, "the snapshot was not held"

    async def create(self, jobs_by_tenant, connections=2, by=None):
        """Through POST /batch/jobs. Fails if that ends after the instant `by`."""
        batches = (
            (tenant, batch) for tenant, jobs in jobs_by_tenant for batch in chunks(jobs, 1000)
        )

        async def send():
            async with self.client() as client:
                for tenant, batch in batches:
                    answer = await client.post(f"/v1/tenants/{tenant}/batch/jobs", {"jobs": batch})
                    assert b'"problem"' not in answer, json.decode(answer)["results"][:3]

        await asyncio.gather(*(send() for _ in range(connections)))
        assert by is None or now() < by, "the first run was due before all jobs were created"

    async def read_lag(self):
        """Seconds by which `as_of` is behind."""
        async with self.client() as client:
            answer = json.decode(await client.get("/v1/tenants/nobody/runs?limit=1"))
        return time.time() - instant(answer["as_of"]) / 1000

    async def read_side_caught_up(self):
        while await self.read_lag() > 2:  # noqa: ASYNC110
            await asyncio.sleep(0.5)


@contextmanager
def fresh_system():
    sys.stdout.reconfigure(line_buffering=True)
    print(python_build())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tickwell-")))
        services = stack.enter_context(running_services(folder / "data", kafka=True))
        cluster = stack.enter_context(Cluster(folder, services.env)).migrate()
        try:
            yield System(services, cluster)
        finally:
            for node in cluster.nodes:
                for line in node.log.splitlines()[:20]:
                    if '"level": "info"' not in line:
                        print("  node:", line[:2000])


def run(workload):
    # A collection in the load's process would be counted as the scheduler's lateness.
    gc.disable()
    return uvloop.run(workload)


def now():
    return time.time() * 1000


async def sleep_until(ms):
    await asyncio.sleep(max(ms - now(), 0) / 1000)


def time_to_create(jobs):
    """In ms, with room for the read side to catch up."""
    return 5000 + jobs // 4


def tenant_names(count):
    return [f"tenant{n}" for n in range(count)]


def spread(jobs, tenants):
    """The jobs, in equal parts for that many tenants."""
    size = -(-len(jobs) // tenants)
    return list(zip(tenant_names(tenants), chunks(jobs, size), strict=False))
