"""A webhook target that only notes the time. Requests are read when the workload is over.

The path chooses the answer: /ok, /fail, /slow (after 2 s) or /hang (never).
"""

import asyncio
import re
import time
from collections import Counter

from benchmarks.rig.arrivals import Arrival, instant

_OK = b"HTTP/1.1 204 No Content\r\n\r\n"
_FAILED = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n"
_PAYLOAD = {"report": "sales"}
_END = b'"sales"}'
_HEADER = re.compile(rb"\r\n(tickwell-[a-z-]+|webhook-signature): ([^\r]*)", re.IGNORECASE)


class Receiver:
    def __init__(self, tls=None):
        self.tls = tls
        self.requests, self.times, self.others = [], [], Counter()

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self.server = await loop.create_server(
            lambda: _Connection(self), "127.0.0.1", 0, backlog=16384, ssl=self.tls
        )
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.server.close()

    def job(self, schedule, path="/ok", **fields):
        url = f"http{'s' if self.tls else ''}://127.0.0.1:{self.port}{path}"
        target = {"type": "http", "url": url}
        return {"schedule": schedule, "target": target, "payload": _PAYLOAD, **fields}

    def __len__(self):
        return len(self.requests)

    def take_arrivals(self):
        """Those to /ok and /slow."""
        requests, times, self.requests, self.times = self.requests, self.times, [], []
        return [_arrival(request, at) for request, at in zip(requests, times, strict=True)]


class _Connection(asyncio.Protocol):
    def __init__(self, receiver):
        self.receiver, self.unread = receiver, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        request, self.unread = self.unread + data, b""
        if not request.endswith(_END):
            self.unread = request
            return
        receiver, path = self.receiver, request[5:8]
        if path == b"/ok":
            self.transport.write(_OK)
        elif path == b"/sl":
            asyncio.get_running_loop().call_later(2, self.transport.write, _OK)
        else:
            receiver.others["failed" if path == b"/fa" else "hung"] += 1
            if path == b"/fa":
                self.transport.write(_FAILED)
            return
        receiver.requests.append(request)
        receiver.times.append(time.time() * 1000)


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
