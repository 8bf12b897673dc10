"""Connections that are opened before their calls are due, and servers that mind them."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from infra.targets.http import dialer, http_sender, slots, traits
from infra.targets.http.warmup import canary, forecast
from tests.infra.targets.rig import dispatch, until


@pytest.fixture(autouse=True)
def small_herds_count_and_begin_at_once(monkeypatch):
    monkeypatch.setattr(forecast, "SMALLEST_HERD", 10)
    monkeypatch.setattr(forecast, "_LEAD", 600)


@pytest.fixture
def patient_canary(monkeypatch):
    """On a loaded machine any server may look blocked."""
    monkeypatch.setattr(canary, "CLOSE_TIMEOUT", 60)
    monkeypatch.setattr(canary, "_CONNECT_TIMEOUT", 60)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.server.served += 1
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class PooledServer(HTTPServer):
    """Each worker serves one connection, for as long as that stays open."""

    request_queue_size = 128

    def __init__(self, workers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served, self.open, self.pool = 0, set(), ThreadPoolExecutor(workers)

    def process_request(self, request, address):
        self.open.add(request)
        self.pool.submit(self.work, request, address)

    def work(self, request, address):
        self.finish_request(request, address)
        self.shutdown_request(request)
        self.open.discard(request)

    def __exit__(self, *_):
        self.shutdown()
        for request in list(self.open):
            with suppress(OSError):
                request.shutdown(socket.SHUT_RDWR)
        self.server_close()


@pytest.fixture
def pooled(monkeypatch):
    """Idle connections never expire here, so only a failed check can free a worker."""
    monkeypatch.setattr(traits, "IDLE_LIMIT", 600)
    monkeypatch.setattr(traits, "_PAUSES", (600,))
    with ExitStack() as servers:

        def start(workers):
            server = servers.enter_context(PooledServer(workers))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            return server

        yield start


async def another_client_is_served(server):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.server_port)
    writer.write(b"POST / HTTP/1.1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
    answer = await asyncio.wait_for(reader.read(), 60)
    writer.close()
    return answer.startswith(b"HTTP/1.1 204")


async def all_succeed(rig, run_ids):
    rig.sender.dispatch(run_ids)
    return {result.outcome for result in await rig.results(run_ids)} == {"succeeded"}


async def test_a_herd_is_sent_on_connections_that_were_opened_early(rig, patient_canary):
    server = await rig.serve(None)
    run_ids = rig.prepare(server.url, 50, seconds_ahead=100)
    # With the sentinel, and a canary after it and after the batch.
    await until(lambda: (len(server.open), server.accepted) == (51, 53))
    await asyncio.sleep(traits.IDLE_LIMIT + 0.2)
    assert server.paths == []
    rig.sender.dispatch(run_ids)
    await until(lambda: len(server.paths) == 50)
    assert not rig.notes.reports
    assert len(server.used & set(server.connections[:53])) == 50


async def test_a_small_load_gets_no_early_connection(rig):
    small, witness = await rig.serve(), await rig.serve()
    rig.prepare(small.url, 9, seconds_ahead=100)
    rig.prepare(witness.url, 1, seconds_ahead=1.5)
    await until(lambda: witness.accepted)
    assert small.accepted == 0


async def test_early_connections_are_closed_when_their_herd_is_dropped(rig, patient_canary):
    server = await rig.serve()
    run_ids = rig.prepare(server.url, 20, seconds_ahead=100)
    await until(lambda: len(server.open) > 20)
    for run_id in run_ids:
        rig.sender.drop(run_id)
    await until(lambda: not server.open)


async def test_early_connections_give_way_to_calls_that_are_due(rig, patient_canary):
    rig.configure(slots=40)
    early, hanging = await rig.serve(), await rig.serve(None)
    also_early = await rig.serve()
    run_ids = rig.prepare(early.url, 18, 100) + rig.prepare(also_early.url, 18, 100)
    await until(lambda: early.accepted == also_early.accepted == 21)
    rig.dispatch(hanging.url, 12)
    await until(lambda: len(hanging.paths) == 12)
    await until(lambda: len(early.open) + len(also_early.open) + len(hanging.open) <= 40)
    assert await all_succeed(rig, run_ids)


async def test_a_tenant_whose_early_connects_hang_leaves_another_its_early_connections(
    rig, patient_canary, monkeypatch
):
    monkeypatch.setattr(slots, "_MAX_OPENING_EARLY", 4)
    monkeypatch.setattr(dialer, "_CONNECT_TIMEOUT", 600)
    server, due = await rig.serve(), rig.notes.now() + 100_000
    for _ in range(12):
        rig.prepare(rig.silent_url(), 1, starts_at=due, tenant="greedy")
    rig.prepare(server.url, 20, starts_at=due, tenant="small")
    # The sentinel and the batch are open, and a canary has followed each.
    await until(lambda: (len(server.open), server.accepted) == (21, 23))


@pytest.mark.parametrize("greedy_calls", [0, 1])
async def test_a_tenant_whose_warm_ups_hang_leaves_another_its_warm_up(
    rig, patient_canary, monkeypatch, greedy_calls
):
    monkeypatch.setattr(forecast, "SMALLEST_HERD", 1000)
    monkeypatch.setattr(dialer, "_CONNECT_TIMEOUT", 600)
    rig.configure(slots=40)
    server, due = await rig.serve(), rig.notes.now() + 1000
    rig.prepare(rig.silent_url(), 32, seconds_ahead=0, tenant="greedy")
    rig.prepare(server.url, greedy_calls, starts_at=due, tenant="greedy")
    rig.prepare(server.url, 5, starts_at=due, tenant="small")
    await until(lambda: server.accepted >= 5)


async def test_the_others_go_when_the_server_closes_the_oldest(rig, patient_canary):
    server = await rig.serve()
    run_ids = rig.prepare(server.url, 20, seconds_ahead=100)
    await until(lambda: (len(server.open), server.accepted) == (21, 23))
    server.connections[0].close()
    await until(lambda: not server.open)
    # Its idle limit is now known, and the herd is further away than that.
    await asyncio.sleep(0.6)
    assert server.accepted == 23
    assert await all_succeed(rig, run_ids)


@pytest.mark.parametrize("workers", [1, 4])
async def test_a_server_with_few_workers_is_not_kept_from_other_clients(rig, pooled, workers):
    server = pooled(workers)
    run_ids = rig.prepare(server.url, 20, seconds_ahead=100)
    await until(lambda: server.served and (len(server.open) >= workers or not server.open))
    assert await another_client_is_served(server)
    await until(lambda: not server.open)
    served = server.served
    await asyncio.sleep(0.6)
    assert server.served == served
    assert await all_succeed(rig, run_ids)


async def test_a_warm_up_does_not_block_a_server_with_one_worker(rig, pooled):
    server = pooled(1)
    run_ids = rig.prepare(server.url, 3, seconds_ahead=0)
    await until(lambda: server.served)
    assert await another_client_is_served(server)
    assert await all_succeed(rig, run_ids)
    await until(lambda: not server.open)


async def test_a_kept_connection_does_not_hold_up_the_calls_behind_it(rig, pooled):
    server = pooled(1)
    assert await all_succeed(rig, rig.prepare(server.url, 5, seconds_ahead=100))


async def test_the_standard_librarys_server_takes_a_herd(rig):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.served = 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        run_ids = rig.prepare(url, 10, seconds_ahead=100)
        await until(lambda: server.served)
        assert await another_client_is_served(server)
        assert await all_succeed(rig, run_ids)
        await rig.sender.close()
        server.shutdown()


async def test_a_large_dispatch_lets_the_loop_run_between_slices(rig, monkeypatch):
    monkeypatch.setattr(http_sender, "SLICE", 10)
    servers = [await rig.serve() for _ in range(5)]
    dispatches = [dispatch(server.url) for server in servers for _ in range(10)]
    run_ids = [one.run_id for one in dispatches]
    rig.sender.prepare(dispatches, rig.notes)
    rig.sender.dispatch(run_ids)
    assert rig.sender.backlog() == {"acme": 40}
    assert await all_succeed(rig, run_ids)
