"""A gunicorn worker process that serves the API, with its own start-up and shutdown.

gunicorn's ASGI worker does not tell the application of SIGTERM, skips the application's shutdown
while a lease request waits, and cuts the listen backlog to 100. This subclass replaces its `run`.
"""

import asyncio
import contextlib
import gc
import os
import resource
from functools import partial

from gunicorn.arbiter import Arbiter
from gunicorn.workers.gasgi import ASGIWorker

from domain.times import SECOND
from infra.web.app import application
from infra.web.backends import Backends
from infra.web.gunicorn_connection import Connection, OpenConnections

BACKLOG = 4096

_MAX_CONNECTIONS = 20_000
# This many file descriptors are kept for the stores' connections, whatever the clients open.
_RESERVED_FILES = 128
# A stopping node still accepts connections for this long, while `/readyz` already fails.
_LINGER_SECONDS = 0.5


class Worker(ASGIWorker):  # type: ignore[misc]
    """Starts the backends, serves until a signal arrives, and then drains the open requests."""

    def init_signals(self) -> None:
        self._stopping = asyncio.Event()
        super().init_signals()

    def load_wsgi(self) -> None:
        self._backends = Backends(self.app.settings)
        self._connections = OpenConnections(_raise_file_limit() - _RESERVED_FILES)
        self._drain_seconds: float = self._backends.settings.drain / SECOND
        self.asgi = application(self._backends, self._connections.limit)

    def handle_exit_signal(self) -> None:
        self._stopping.set()

    def handle_quit_signal(self) -> None:
        self._drain_seconds = 0
        self._stopping.set()

    def run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve_until_stopped())

    async def _serve_until_stopped(self) -> None:
        heartbeat = asyncio.create_task(self._send_heartbeats())
        try:
            await self._backends.start()
        except Exception:
            self.log.exception("The API could not start")
            raise SystemExit(Arbiter.WORKER_BOOT_ERROR) from None
        # Objects that exist by now live as long as the process. Freezing them keeps the garbage
        # collector from walking them all while runs are due.
        gc.freeze()
        connect = partial(Connection, self, self._connections)
        servers = [
            await self.loop.create_server(connect, sock=listener.sock, backlog=BACKLOG)
            for listener in self.sockets
        ]
        await self._stopping.wait()
        await self._drain(servers)
        await self._backends.close()
        heartbeat.cancel()

    async def _drain(self, servers: list[asyncio.Server]) -> None:
        """Stops accepting connections, and waits until the open requests end or time runs out."""
        stopped_at = self.loop.time()
        self._backends.begin_drain()
        await asyncio.sleep(min(self._drain_seconds, _LINGER_SECONDS))
        self.alive = False
        for server in servers:
            server.close()
        while self._connections.all and self.loop.time() < stopped_at + self._drain_seconds:
            self._connections.close_idle()
            await asyncio.sleep(0.02)

    async def _send_heartbeats(self) -> None:
        """Tells the master every second that this worker is alive, and closes idle connections.

        If the master has died, this stops the worker.
        """
        while os.getppid() == self.ppid:
            self.notify()
            self._connections.close_idle_since(self.loop.time() - self.cfg.keepalive)
            await asyncio.sleep(1)
        self._stopping.set()


def _raise_file_limit() -> int:
    """Raises the limit on open files as far as is needed and allowed. Returns how many to use."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_CONNECTIONS + _RESERVED_FILES
    if hard_limit != resource.RLIM_INFINITY:
        wanted = min(wanted, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))
        wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return wanted
