"""A keep-alive webhook target that notes the time. Requests are parsed when they are taken.

The path chooses the answer: /ok, /fail, /slow (after 2 s), /hang (never) or /varied (after a
log-normal time with p50 2 s and p99 5 minutes; 3 % fail).
"""

import math
import random
import re
import socket
import ssl
import time
from collections import Counter
from functools import partial

from benchmarks.rig.arrivals import Arrival, instant
from benchmarks.rig.loop import LoadProcesses, processes_for

_OK = b"HTTP/1.1 204 No Content\r\n\r\n"
_FAILED = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n"
_PAYLOAD = {"report": "sales"}
_END = b'"sales"}'
_HEADER = re.compile(rb"\r\n(tickwell-[a-z-]+|webhook-signature): ([^\r]*)", re.IGNORECASE)

_MU, _SIGMA = math.log(2), math.log(300 / 2) / 2.326
# Below a job's default timeout, so that every retry follows an answer of 500.
_LONGEST_SECONDS = 590
_FAILING_SHARE = 0.03

_ARRIVED = 0


class Receiver:
    def __init__(self, tls=None, hosts=1, connections=1):
        """`tls` is a certificate's file and its key's. `connections` is the most open at once."""
        self.tls, self.processes = tls, processes_for(connections)
        self.addresses = [f"127.0.{n // 250}.{n % 250 + 1}" for n in range(hosts)]
        self.taken, self.others, self.failed_attempts = 0, Counter(), set()

    async def __aenter__(self):
        # The processes share out the addresses, or share an address if there are too few.
        addresses = self.addresses * (self.processes if len(self.addresses) < self.processes else 1)
        with _bound_socket(self.addresses[0], 0) as reserved:
            self.port = reserved.getsockname()[1]
            parts = [
                (addresses[n :: self.processes], self.port, self.tls) for n in range(self.processes)
            ]
            self.load = LoadProcesses(_listen, parts)
        return self

    async def __aexit__(self, *_):
        self.load.stop()

    def job(self, schedule, path="/ok", host=0, **fields):
        address = self.addresses[host % len(self.addresses)]
        url = f"http{'s' if self.tls else ''}://{address}:{self.port}{path}"
        target = {"type": "http", "url": url}
        return {"schedule": schedule, "target": target, "payload": _PAYLOAD, **fields}

    def __len__(self):
        return self.load.count(_ARRIVED) - self.taken

    def take_arrivals(self):
        """Leaves out /fail, /hang, and the retry of an attempt that /varied failed."""
        arrivals = []
        for at, request, failed in self.load.take_records():
            if request is None:
                self.others["failed" if failed else "hung"] += 1
                continue
            arrivals.append(arrival := _arrival(request, at * 1000))
            if failed:
                self.failed_attempts.add((arrival.run_id, arrival.attempt))
        self.taken += len(arrivals)
        return [each for each in arrivals if not self._is_expected_retry(each)]

    def _is_expected_retry(self, arrival):
        """A failure accounts for one retry, so a second copy of it counts as doubled."""
        previous = (arrival.run_id, arrival.attempt - 1)
        if previous not in self.failed_attempts:
            return False
        self.failed_attempts.remove(previous)
        self.others["retried"] += 1
        return True


def _bound_socket(address, port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    bound.bind((address, port))
    return bound


def _listen(loop, addresses, port, tls):
    context = None
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*tls)
    for address in addresses:
        listener = _bound_socket(address, port)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.listen(16384)
        listener.setblocking(False)
        loop.watch(listener, partial(_accept, loop, listener, context))


def _accept(loop, listener, context):
    """With TLS, one at each turn of the loop: many handshakes at once would hold up answers."""
    for _ in range(1 if context else 1000):
        try:
            accepted, _ = listener.accept()
        except BlockingIOError:
            return
        accepted.setblocking(False)
        if context:
            accepted = context.wrap_socket(
                accepted, server_side=True, do_handshake_on_connect=False
            )
        loop.watch(accepted, _Connection(loop, accepted).read)


class _Connection:
    __slots__ = ("loop", "socket", "unread")

    def __init__(self, loop, accepted):
        self.loop, self.socket, self.unread = loop, accepted, b""

    def read(self):
        try:
            data = self.socket.recv(16384)
        except (BlockingIOError, ssl.SSLWantReadError):
            return
        except OSError:
            data = b""
        at = time.time()
        if not data:
            self.socket.close()
            return
        request, self.unread = self.unread + data, b""
        if request.endswith(_END):
            self.handle(request, at)
        else:
            self.unread = request

    def handle(self, request, at):
        loop, path, failed = self.loop, request[5:8], False
        if path == b"/ok":
            self.write(_OK)
        elif path == b"/sl":
            loop.call_at(at + 2, self.write, _OK)
        elif path == b"/va":
            failed = random.random() < _FAILING_SHARE
            seconds = min(random.lognormvariate(_MU, _SIGMA), _LONGEST_SECONDS)
            loop.call_at(at + seconds, self.write, _FAILED if failed else _OK)
        else:
            if path == b"/fa":
                self.write(_FAILED)
            loop.records.append((at, None, path == b"/fa"))
            return
        loop.records.append((at, request, failed))
        loop.counts[_ARRIVED] += 1

    def write(self, answer):
        try:
            self.socket.send(answer)
        except OSError:
            self.socket.close()


def _arrival(request, at):
    headers = {name.lower(): value.decode() for name, value in _HEADER.findall(request)}
    assert b"webhook-signature" in headers
    return Arrival(
        headers[b"tickwell-tenant"],
        headers[b"tickwell-run-id"],
        int(headers[b"tickwell-attempt"]),
        instant(headers[b"tickwell-scheduled-at"]),
        at,
    )
