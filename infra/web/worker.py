"""gunicorn's ASGI worker, with a life cycle of our own.

Its own tells the application nothing of SIGTERM, skips the application's shutdown while a lease
request waits, cuts the listen backlog to 100, and bounds neither the number of connections nor
the wait for their first headers.
"""

import asyncio
import contextlib
import gc
import os
import resource
from http import HTTPStatus
from typing import Any

import msgspec
from gunicorn.arbiter import Arbiter
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers.gasgi import ASGIWorker

from domain.refusals import Refusal
from domain.times import SECOND
from infra.web.app import application
from infra.web.node import Node
from infra.web.problems import MEDIA_TYPE, Internal, TooLarge, Unreadable, problem
from infra.web.routes import HUNG_UP

BACKLOG = 4096

_MOST_CONNECTIONS = 20_000
_SPARE_FILES = 128
# Seconds for which a stopping node still takes requests, while `/readyz` fails.
_LINGER = 0.5


class Worker(ASGIWorker):  # type: ignore[misc]
    def load_wsgi(self) -> None:
        self.node = Node(self.app.settings)
        self.asgi = application(self.node)
        self.connections: set[_Connection] = set()
        self.most_connections = _make_room_for_connections()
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
            await asyncio.sleep(1)
        self._stopping.set()


class _Connection(ASGIProtocol):  # type: ignore[misc]
    def connection_made(self, transport: Any) -> None:
        self._hung_up: asyncio.Future[None] = self.worker.loop.create_future()
        super().connection_made(transport)
        self.worker.connections.add(self)
        if len(self.worker.connections) > self.worker.most_connections:
            transport.abort()
        else:
            self._arm_keepalive_timer()

    def connection_lost(self, error: Exception | None) -> None:
        self.worker.connections.discard(self)
        # gunicorn lets a handler run on for 3 s, in which it would take runs that nobody will get.
        self._hung_up.set_result(None)
        super().connection_lost(error)

    def _build_http_scope(self, request: Any, server: Any, client: Any) -> dict[str, Any]:
        scope: dict[str, Any] = super()._build_http_scope(request, server, client)
        scope[HUNG_UP] = self._hung_up
        return scope

    def _send_error_response(self, status: int, message: str, *_: object) -> None:
        """What gunicorn refuses by itself is a problem too, so that clients read one format."""
        cfg = self.cfg
        refusal: Refusal = Unreadable(f"this is not a request that can be read: {message}")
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

    def close_if_idle(self) -> None:
        if self._awaiting_request and not self._request_ready.is_set():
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
