"""Workers that each serve one tenant, with one kept connection for leases and one for reports.

A worker always has a lease request waiting: it asks again as soon as it has an answer. It sends no
heartbeats, since its lease outlasts the work.
"""

import asyncio
import random
import re
import socket
import time

from msgspec import json

from benchmarks.rig.fleet import QUEUE, arrivals_of, decode_runs
from benchmarks.rig.loop import LoadProcesses, processes_for

WAIT_SECONDS = 20  # the route's default
_LEASE_SECONDS = 600
_LARGEST_REPORT = 1000
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_TOKEN = re.compile(rb'"token": ?"[^"]+"')

_LEASED, _REPORTED = 0, 1


class OwnWorkers:
    def __init__(self, system, tenants, max_runs=10, work_seconds=2):
        """A worker for each name in `tenants`. It reports `work_seconds` after it got a run."""
        count = processes_for(2 * len(tenants))
        port = system.node.port
        self.parts = [(port, tenants[n::count], max_runs, work_seconds) for n in range(count)]
        self.taken = 0

    async def __aenter__(self):
        self.load = LoadProcesses(_start_workers, self.parts)
        return self

    async def __aexit__(self, *_):
        self.load.stop()

    def __len__(self):
        return self.load.count(_LEASED) - self.taken

    async def all_reported(self):
        """Waits until as many runs are recorded as had been leased when it was called."""
        leased = self.load.count(_LEASED)
        async with asyncio.timeout(120):
            while self.load.count(_REPORTED) < leased:  # noqa: ASYNC110
                await asyncio.sleep(0.1)

    def take_arrivals(self):
        records = self.load.take_records()
        arrivals = arrivals_of((at * 1000, decode_runs(body)) for at, body in records)
        self.taken += len(arrivals)
        return arrivals


def _start_workers(loop, port, tenants, max_runs, work_seconds):
    for tenant in tenants:
        _Worker(loop, port, tenant, max_runs, work_seconds)


class _Worker:
    def __init__(self, loop, port, tenant, max_runs, work_seconds):
        self.loop, self.work_seconds, self.finished, self.reporting = loop, work_seconds, [], 0
        self.leases = _Connection(loop, port, self.on_leased)
        self.reports = _Connection(loop, port, self.on_reported)
        self.report_path = f"/v1/tenants/{tenant}/reports".encode()
        path = f"/v1/tenants/{tenant}/queues/{QUEUE}/leases".encode()
        body = {"max_runs": max_runs, "lease_seconds": _LEASE_SECONDS}
        self.lease_request = _post(path, json.encode(body | {"wait_seconds": WAIT_SECONDS}))
        # Real workers did not all start together, so their waits do not all end together.
        first_wait = round(random.uniform(0, WAIT_SECONDS), 3)
        self.leases.send(_post(path, json.encode(body | {"wait_seconds": first_wait})))

    def on_leased(self, body, at):
        loop = self.loop
        loop.call_at(0, self.leases.send, self.lease_request)
        if tokens := _TOKEN.findall(body):
            loop.records.append((at, body))
            loop.counts[_LEASED] += len(tokens)
            loop.call_at(at + self.work_seconds, self.report, tokens)

    def report(self, tokens):
        """Runs that finish while a report is on its way go into the next one."""
        self.finished += tokens
        if self.finished and not self.reporting:
            batch, self.finished = self.finished[:_LARGEST_REPORT], self.finished[_LARGEST_REPORT:]
            self.reporting = len(batch)
            reports = b',"outcome":"succeeded"},{'.join(batch)
            body = b'{"reports":[{%b,"outcome":"succeeded"}]}' % reports
            self.reports.send(_post(self.report_path, body))

    def on_reported(self, body, _):
        assert body.count(b'"recorded"') == self.reporting, body[:1000]
        self.loop.counts[_REPORTED] += self.reporting
        self.reporting = 0
        self.report(())


class _Connection:
    """One request at a time. It is read only when epoll says so, and a request fits its buffer."""

    def __init__(self, loop, port, on_answer):
        self.loop, self.port, self.on_answer = loop, port, on_answer
        self.request = None
        self.connect()

    def connect(self):
        self.socket, self.unread = socket.socket(), b""
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.connect(("127.0.0.1", self.port))
        self.loop.watch(self.socket, self.read)

    def send(self, request):
        self.request = request
        self.socket.sendall(request)

    def read(self):
        try:
            data = self.socket.recv(65536)
        except ConnectionResetError:
            data = b""
        at = time.time()
        if not data:
            self.reconnect()
            return
        self.unread += data
        head, separator, body = self.unread.partition(b"\r\n\r\n")
        if separator and len(body) >= int(_LENGTH.search(head)[1]):
            assert head.startswith(b"HTTP/1.1 200"), self.unread[:1000]
            self.request, self.unread = None, b""
            self.on_answer(body, at)

    def reconnect(self):
        """The node closes a connection that has been idle for long."""
        self.socket.close()
        self.connect()
        if self.request:
            self.send(self.request)


def _post(path, body):
    head = b"POST %b HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"
    return head % (path, len(body)) + body
