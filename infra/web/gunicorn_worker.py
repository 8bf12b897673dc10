"""gunicorn's ASGI worker, with a life cycle of our own.

Its own tells the application nothing of SIGTERM, skips the application's shutdown while a lease
request waits, cuts the listen backlog to 100, and bounds neither the number of connections nor
the wait for their first headers. This is the only module that uses gunicorn's private names, so
the shortcuts through its handling of a request are here too.
"""

import asyncio
import contextlib
import gc
import os
import re
import resource
from collections.abc import Awaitable
from http import HTTPStatus
from itertools import takewhile
from typing import Any

import msgspec
from gunicorn.arbiter import Arbiter
from gunicorn.asgi.parser import PythonProtocol
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers.gasgi import ASGIWorker

from commands.requests import Internal
from domain.errors import RequestError
from domain.times import SECOND
from infra.web.app import application
from infra.web.node import Node
from infra.web.protocol.problems import MEDIA_TYPE, TooLarge, Unreadable, problem
from infra.web.protocol.route import HUNG_UP

BACKLOG = 4096

_MOST_CONNECTIONS = 20_000
_SPARE_FILES = 128
# Seconds for which a stopping node still takes requests, while `/readyz` fails.
_LINGER = 0.5
_WELL_FORMED_HEADERS = re.compile(rb"(?:[-\w]++:[\t -~]*+\r\n)++\r\n")


class Worker(ASGIWorker):  # type: ignore[misc]
    def load_wsgi(self) -> None:
        self.node = Node(self.app.settings)
        self.connections: set[_Connection] = set()
        # When each connection began to wait for a request, the earliest first.
        self.idle_since: dict[_Connection, float] = {}
        self.most_connections = _make_room_for_connections()
        self.asgi = application(self.node, self.most_connections)
        self._drain: float = self.node.settings.drain / SECOND

    def init_signals(self) -> None:
        self._stopping = asyncio.Event()
        super().init_signals()

    def handle_exit_signal(self) -> None:
        self._stopping.set()

    def handle_quit_signal(self) -> None:
        self._drain = 0
        self._stopping.set()

    async def _serve(self) -> None:
        pulse = asyncio.create_task(self._pulse())
        try:
            await self.node.start()
        except Exception:
            self.log.exception("The API could not start")
            raise SystemExit(Arbiter.WORKER_BOOT_ERROR) from None
        # What is loaded by now stays, and a full collection would walk it all while runs are due.
        gc.freeze()
        servers = [
            await self.loop.create_server(lambda: _Connection(self), sock=s.sock, backlog=BACKLOG)
            for s in self.sockets
        ]
        await self._stopping.wait()
        stopped_at = self.loop.time()
        self.node.begin_drain()
        await asyncio.sleep(min(self._drain, _LINGER))
        self.alive = False
        for server in servers:
            server.close()
        while self.connections and self.loop.time() < stopped_at + self._drain:
            for connection in list(self.connections):
                connection.close_if_idle()
            await asyncio.sleep(0.02)
        await self.node.close()
        pulse.cancel()

    async def _pulse(self) -> None:
        while os.getppid() == self.ppid:
            self.notify()
            self._close_long_idle()
            await asyncio.sleep(1)
        self._stopping.set()

    def close_longest_idle(self) -> bool:
        """Make room for a new connection. False if every other one has a request open."""
        connection = next((each for each in self.idle_since if each.is_idle()), None)
        if connection:
            del self.idle_since[connection]
            connection.close_if_idle()
        return connection is not None

    def _close_long_idle(self) -> None:
        cutoff = self.loop.time() - self.cfg.keepalive
        idle_since = self.idle_since
        for connection in list(takewhile(lambda each: idle_since[each] < cutoff, idle_since)):
            connection.close_if_idle()


class _Parser(PythonProtocol):  # type: ignore[misc]
    """gunicorn's parser, which checks headers byte by byte in Python, with a shortcut."""

    __slots__ = ()

    def _parse_headers(self) -> bool:
        """Take well-formed headers in one step. gunicorn reads, or refuses, any others."""
        buffer = self._buffer
        if match := _WELL_FORMED_HEADERS.match(buffer, 0, self._limit_request_field_size):
            lines = bytes(match[0]).splitlines()[:-1]
            if self._header_count + len(lines) <= self._limit_request_fields:
                for line in lines:
                    name, _, value = line.partition(b":")
                    self._headers_list.append((name.lower(), value.strip()))
                del buffer[: match.end()]
                self._header_count += len(lines)
                self._scan_from = 0  # type: ignore[misc]
                self._finalize_headers()
                return True
        return bool(super()._parse_headers())


class _Connection(ASGIProtocol):  # type: ignore[misc]
    def connection_made(self, transport: Any) -> None:
        self._hung_up: asyncio.Future[None] = self.worker.loop.create_future()
        super().connection_made(transport)
        self.worker.connections.add(self)
        is_full = len(self.worker.connections) > self.worker.most_connections
        if is_full and not self.worker.close_longest_idle():
            transport.abort()
        else:
            self._arm_keepalive_timer()

    def connection_lost(self, error: Exception | None) -> None:
        self.worker.connections.discard(self)
        # gunicorn lets a handler run on for 3 s, in which it would take runs that nobody will get.
        self._hung_up.set_result(None)
        super().connection_lost(error)

    def _setup_callback_parser(self) -> None:
        super()._setup_callback_parser()
        self._callback_parser.__class__ = _Parser

    def _http1_buffered(self) -> int:
        """Bytes that wait to be read. gunicorn counts pipelined ones only in its own parser."""
        receiver, parser = self._body_receiver, self._callback_parser
        pipelined = len(parser._buffer) if parser.is_complete else 0
        return pipelined + (receiver.buffered if receiver else 0)

    def _serve_http_request(self, request: Any, server: Any, client: Any) -> Awaitable[bool]:
        """Serve it in the connection's task: no handler here works on after its answer."""
        return self._handle_http_request(request, server, client)  # type: ignore[no-any-return]

    def _arm_keepalive_timer(self) -> None:
        """The worker looks for idle connections once a second, in place of a timer per request."""
        self.worker.idle_since[self] = self.worker.loop.time()

    def _cancel_keepalive_timer(self) -> None:
        self.worker.idle_since.pop(self, None)

    def _build_http_scope(self, request: Any, server: Any, client: Any) -> dict[str, Any]:
        scope: dict[str, Any] = super()._build_http_scope(request, server, client)
        scope[HUNG_UP] = self._hung_up
        return scope

    def _send_error_response(self, status: int, message: str, *_: object) -> None:
        """What gunicorn refuses by itself is a problem too, so that clients read one format."""
        cfg = self.cfg
        refusal: RequestError = Unreadable(f"this is not a request that can be read: {message}")
        if status in (414, 431):
            refusal = TooLarge(
                "",
                f"{message}; the limits are {cfg.limit_request_line:,} bytes for the URL, and"
                f" {cfg.limit_request_fields} headers of {cfg.limit_request_field_size:,} bytes",
            )
        elif status == 500:
            refusal = Internal(message)
        body = msgspec.json.encode(problem(refusal) | {"status": status})
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {MEDIA_TYPE}\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        self._safe_write(head.encode() + body)

    def is_idle(self) -> bool:
        return self._awaiting_request and not self._request_ready.is_set()

    def close_if_idle(self) -> None:
        if self.is_idle():
            self._keepalive_timeout()


def _make_room_for_connections() -> int:
    """How many fit, so that clients never take the files that the stores' connections need."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_CONNECTIONS + _SPARE_FILES
    if most != resource.RLIM_INFINITY:
        wanted = min(wanted, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
        wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return wanted - _SPARE_FILES
