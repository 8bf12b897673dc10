"""A lease request that waits may be holding runs for later."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.node import Cluster
from tests.support.stepped import QUEUE, SteppedCell, after
from tests.support.waiting import wait_until

LEASES = f"/queues/{QUEUE.queue}/leases"


@pytest.fixture
def cell(postgres_url):
    """Its clock stands still, so a run that is held for later stays so."""
    with SteppedCell(postgres_url) as cell:
        yield cell.reset()


@pytest.fixture
def api(cell, tmp_path):
    with Cluster(tmp_path, {"TICKWELL_POSTGRES_URL": cell.url}) as cluster:
        yield cluster.start("commands").api.of("acme")


def is_held(cell):
    return cell.sql("SELECT 1 FROM open_runs WHERE running")


def test_a_run_held_for_later_gives_way_to_a_sooner_one_and_outlasts_a_hang_up(cell, api):
    cell.put(after(2), QUEUE, id="later")
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(api.post, LEASES, {"wait_seconds": 60})
        wait_until(lambda: is_held(cell))
        cell.put(after(0), QUEUE, id="sooner")
        cell.advance(100)
        (run,) = asking.result().expect(200)["runs"]
    assert run["job_id"] == "sooner"
    api.post("/reports", {"reports": [{"token": run["token"], "outcome": "succeeded"}]}).expect(200)
    wait_until(lambda: not is_held(cell))

    body = json.dumps({"wait_seconds": 60})
    head = f"POST /v1/tenants/acme{LEASES} HTTP/1.1\r\nHost: 127.0.0.1:{api.port}\r\n"
    with socket.create_connection(("127.0.0.1", api.port)) as worker:
        worker.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        wait_until(lambda: is_held(cell))
    wait_until(lambda: not is_held(cell))

    cell.advance(1900)
    (run,) = api.post(LEASES, {"wait_seconds": 60}).expect(200)["runs"]
    assert (run["job_id"], run["attempt"]) == ("later", 1)
