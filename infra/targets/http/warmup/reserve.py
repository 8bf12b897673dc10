"""Connections to one host that are opened seconds before a herd, without harm to the server.

A server may close a connection that stays idle, and a request that crosses that close would fail.
So a *sentinel* is opened first and never used. The others are at least a second younger, and are
used only while it is open. A canary follows the sentinel and each batch.
"""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic

from domain.job.http_rules import Origin
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import Dialer, Unreachable
from infra.targets.http.slots import Slots
from infra.targets.http.traits import Traits
from infra.targets.http.warmup.canary import serves_new_clients

log = logging.getLogger(__name__)

# In seconds.
_SENTINEL_LEAD = 1.0
_SENTINEL_TRUSTED = 0.1  # after the kernel has said that it is open
_BATCH_TIMEOUT = 1.0  # after this the canary goes, whatever is still connecting
_IDLE_MARGIN = 0.4  # between the due time and the server's closing the sentinel
_TOO_LATE = 0.3  # nothing is opened so shortly before the due time

_LARGEST_BATCH = 128


class Reserve:
    def __init__(
        self,
        origin: Origin,
        traits: Traits,
        slots: Slots,
        dialer: Dialer,
        protocol: Callable[[], Connection],
    ) -> None:
        # Oldest first, and since when.
        self.connections: OrderedDict[Connection, float] = OrderedDict()
        self._origin = origin
        self._traits = traits
        self._slots = slots
        self._dialer = dialer
        self._protocol = protocol
        self._sentinel: Connection | None = None
        self._sentinel_since = self._sentinel_seen = 0.0
        self._tasks: set[asyncio.Task[None]] = set()
        self._unreachable = False

    def next_batch(self, wanted: int, due: float, now: float) -> int:
        """How many connections to open now, so as to have `wanted` at `due`."""
        left = due - now
        if self._tasks or self._unreachable or now < self._traits.blocked_until:
            return 0
        if self._sentinel is None:
            latest, earliest = _SENTINEL_LEAD + _TOO_LATE, self._traits.idle_limit(now)
            return int(latest < left < earliest - _IDLE_MARGIN)
        if left < _TOO_LATE or now < self._sentinel_since + _SENTINEL_LEAD:
            return 0
        return min(max(wanted - len(self.connections), 0), _LARGEST_BATCH)

    def open(self, count: int) -> None:
        batch = [asyncio.create_task(self._connect()) for _ in range(count)]
        check = asyncio.create_task(self._check(batch))
        self._tasks = {*batch, check}
        self._slots.opening_early += count
        check.add_done_callback(lambda _: self._finish(batch, check))

    def take(self, now: float) -> Connection | None:
        if now > self._sentinel_seen + _SENTINEL_TRUSTED:
            if self._sentinel and not self._sentinel.is_quiet():
                self.lost(self._sentinel)
            self._sentinel_seen = now
        while self.connections:
            connection, _ = self.connections.popitem(last=False)
            if self._slots.early.pop(connection, False) and connection.is_quiet():
                return connection
            connection.close()
        return None

    def lost(self, connection: Connection) -> None:
        """Called for any idle connection to the host that has been closed."""
        is_sentinel = connection is self._sentinel
        since = self._sentinel_since if is_sentinel else self.connections.pop(connection, None)
        if since is None:
            return
        # One that is not listed was closed by us, because its file was needed.
        if self._slots.early.pop(connection, False):
            now = monotonic()
            self._traits.closed_idle_after(now - since, now)
            self.close()
        elif is_sentinel:
            self.close()

    def close(self) -> list[asyncio.Task[None]]:
        """Gives the tasks that it has cancelled. The reserve may be filled again."""
        for connection in [*self.connections, *filter(None, [self._sentinel])]:
            self._slots.early.pop(connection, None)
            connection.close()
        self.connections.clear()
        self._sentinel = None
        for task in self._tasks:
            task.cancel()
        return list(self._tasks)

    async def _connect(self) -> None:
        try:
            connection = await self._dialer.dial(self._origin, self._protocol)
        except Unreachable:
            self._unreachable = True
            return
        if not connection.is_open():
            self._unreachable = True
            return
        self._slots.early[connection] = True
        if self._sentinel is None:
            self._sentinel, self._sentinel_since = connection, monotonic()
        else:
            self.connections[connection] = monotonic()

    async def _check(self, batch: list[asyncio.Task[None]]) -> None:
        _, connecting = await asyncio.wait(batch, timeout=_BATCH_TIMEOUT)
        if self._sentinel is not None:
            held = 1 + len(self.connections)
            if not await serves_new_clients(self._origin, self._dialer):
                self._traits.failed_check(held, monotonic())
                self.close()
                return
            self._traits.passed_check(held, monotonic())
        if connecting:
            await asyncio.wait(connecting)

    def _finish(self, batch: list[asyncio.Task[None]], check: asyncio.Task[None]) -> None:
        self._slots.opening_early -= len(batch)
        self._tasks = set()
        for task in (*batch, check):
            if task.done() and not task.cancelled() and (error := task.exception()):
                self._unreachable = True
                log.error("Could not connect to %s", self._origin.authority, exc_info=error)
