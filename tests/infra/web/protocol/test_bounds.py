"""One tenant's requests leave memory, threads and batches for the others."""

import asyncio
import socket
from contextlib import ExitStack, closing

import pytest

from commands.fairness.shares import TooBusy
from commands.requests import JobWrite, Precondition
from domain.ids import job_stream
from domain.job.definition import Definition
from domain.job.pause import INDEFINITE
from infra.postgres.store import PostgresStore
from infra.routing.write_side import WriteSide
from infra.settings import Settings
from infra.web.protocol.admission import Admission
from tests.support.stepped import HOOK, every
from tests.support.waiting import wait_until

JOB = {"schedule": {"every_seconds": 3600}, "target": {"type": "queue", "queue": "q"}}


def test_stalled_uploads_hold_only_their_tenants_share_and_the_excess_gets_429(web_cluster, tenant):
    node = web_cluster.start("commands")
    size = 1 << 20
    head = f"PUT /v1/tenants/{tenant}/jobs/a HTTP/1.1\r\nHost: localhost\r\n"
    start = f"{head}Content-Length: {size}\r\n\r\n".encode() + b" " * 20_000
    large = JOB | {"payload": "x" * 200_000}
    with ExitStack() as stack:
        # Eight fill the tenant's share, and 256 its line.
        for _ in range(8 + 256):
            stack.enter_context(socket.create_connection(("127.0.0.1", node.port))).sendall(start)
        node.api.of(f"{tenant}-2").put("/jobs/a", large).expect(201)
        refused = node.api.of(tenant).put("/jobs/a", large)
        assert refused.expect(429)["type"].endswith(":too-many-requests")
        assert refused.headers["Retry-After"] == "1"
        node.api.of(tenant).put("/jobs/small", JOB).expect(201)
    wait_until(lambda: node.api.of(tenant).put("/jobs/a", large).status == 201)
    node.kill()


def test_a_tenant_leaves_a_quarter_of_the_connections():
    admission = Admission(connections=8)
    tickets = [admission.enter("a") for _ in range(6)]
    with pytest.raises(TooBusy):
        admission.enter("a")
    admission.enter("b")
    tickets[0].close()
    admission.enter("a")


def test_a_tenant_that_waits_for_a_lock_holds_up_no_other(web_cluster, tenant):
    env = {name: value for name, value in web_cluster.env.items() if value}
    other = f"{tenant}-2"

    async def scenario(store, locking):
        side = WriteSide(Settings.from_env(env, ["commands"]))
        await side.start()

        def put(who, period):
            write = JobWrite(who, "job", Definition(every(period), HOOK), b"1")
            return asyncio.create_task(side.write_jobs(who, [write]))

        await asyncio.gather(put(tenant, 3600), put(other, 3600))
        locker = locking.enter_context(store.transaction())
        locker.jobs.lock([job_stream(tenant, "job")])
        pause = (tenant, "job", "pause", Precondition(), False, None, None, INDEFINITE)
        stuck = [asyncio.create_task(side.change_job(*pause)) for _ in range(10)]
        stuck.append(put(tenant, 7200))
        [written] = await put(other, 7200)
        assert (await side.get_job(other, "job")).job.version == written.job.version == 2
        assert not any(task.done() for task in stuck)
        locking.close()
        await asyncio.gather(*stuck)
        assert (await side.get_job(tenant, "job")).job.version == 3
        await side.close()

    with closing(PostgresStore(env["TICKWELL_POSTGRES_URL"])) as store, ExitStack() as locking:
        asyncio.run(scenario(store, locking))
