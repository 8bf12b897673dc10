"""Fresh local servers and one node with default settings, for one workload."""

import asyncio
import gc
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import uvloop
from msgspec import json

from benchmarks.rig.arrivals import instant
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
        return Usage({"node": self.node.process.pid, **servers})

    def sql(self, statement):
        with psycopg.connect(self.services.postgres.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    async def create(self, jobs_by_tenant, connections=2, paused=False):
        """Through POST /batch/jobs."""
        batches = (
            (tenant, batch) for tenant, jobs in jobs_by_tenant for batch in chunks(jobs, 1000)
        )

        async def send():
            async with self.client() as client:
                for tenant, batch in batches:
                    answer = await client.post(
                        f"/v1/tenants/{tenant}/batch/jobs?paused={str(paused).lower()}",
                        {"jobs": batch},
                    )
                    assert b'"problem"' not in answer, json.decode(answer)["results"][:3]

        await asyncio.gather(*(send() for _ in range(connections)))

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


def spread(jobs, tenants):
    """The jobs, in equal parts for that many tenants."""
    size = -(-len(jobs) // tenants)
    return [(f"tenant{n}", part) for n, part in enumerate(chunks(jobs, size))]
