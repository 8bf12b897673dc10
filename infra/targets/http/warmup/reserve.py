"""Connections to one host that are opened seconds before a herd, without harm to the server.

A server may close a connection that stays idle, and a request that crosses that close would fail.
So a *sentinel* is opened first and never used. The others are at least a second younger, and are
used only while it is open. After the sentinel and after each batch, a canary checks that the
server still serves other clients.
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

# The times below are in seconds. The sentinel is at least this much older than the others.
_SENTINEL_LEAD = 1.0
# Once the kernel has said that the sentinel is open, it is not asked again for this long.
_SENTINEL_TRUSTED = 0.1
# A batch's canary is sent after this time, even if some of the batch is still connecting.
_BATCH_TIMEOUT = 1.0
# The herd must be due at least this long before the server is expected to close the sentinel.
_IDLE_MARGIN = 0.4
# No connection is opened this shortly before the due time.
_TOO_LATE = 0.3

_LARGEST_BATCH = 128


class Reserve:
    """Opens a host's early connections in batches, and hands them out when the herd is due."""

    def __init__(
        self,
        origin: Origin,
        traits: Traits,
        slots: Slots,
        dialer: Dialer,
        protocol: Callable[[], Connection],
    ) -> None:
        # The connections other than the sentinel, oldest first, with when each was opened.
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
        """Returns how many connections to open now, so as to have `wanted` at `due`."""
        left = due - now
        if self._tasks or self._unreachable or now < self._traits.blocked_until:
            return 0
        if self._sentinel is None:
            latest, earliest = _SENTINEL_LEAD + _TOO_LATE, self._traits.idle_limit(now)
            return int(latest < left < earliest - _IDLE_MARGIN)
        if left < _TOO_LATE or now < self._sentinel_since + _SENTINEL_LEAD:
            return 0
        return min(max(wanted - len(self.connections), 0), _LARGEST_BATCH)

    def open(self, tenant: str, count: int) -> None:
        """Starts to open a batch of connections. The reserve's first becomes its sentinel."""
        batch = [asyncio.create_task(self._connect(tenant)) for _ in range(count)]
        check = asyncio.create_task(self._check(batch))
        self._tasks = {*batch, check}
        self._slots.note_opening_early(tenant, count)
        check.add_done_callback(lambda _: self._finish(tenant, batch, check))

    def take(self, now: float) -> Connection | None:
        """Removes and returns the oldest usable connection, if the sentinel is still open."""
        if now > self._sentinel_seen + _SENTINEL_TRUSTED:
            if self._sentinel and not self._sentinel.is_quiet():
                self.on_closed(self._sentinel)
            self._sentinel_seen = now
        while self.connections:
            connection, _ = self.connections.popitem(last=False)
            if self._slots.early.pop(connection, False) and connection.is_quiet():
                return connection
            connection.close()
        return None

    def on_closed(self, connection: Connection) -> None:
        """Takes note that an idle connection to the host has closed, which may be none of its own.

        If the server closed one of the reserve's, the others would follow, so all are closed.
        """
        is_sentinel = connection is self._sentinel
        since = self._sentinel_since if is_sentinel else self.connections.pop(connection, None)
        if since is None:
            return
        # A connection that `Slots` no longer lists was closed by us, because its file was needed.
        if self._slots.early.pop(connection, False):
            now = monotonic()
            self._traits.closed_idle_after(now - since, now)
            self.close()
        elif is_sentinel:
            self.close()

    def close(self) -> list[asyncio.Task[None]]:
        """Closes all connections, and returns the cancelled tasks. It may be filled again."""
        for connection in [*self.connections, *filter(None, [self._sentinel])]:
            self._slots.early.pop(connection, None)
            connection.close()
        self.connections.clear()
        self._sentinel = None
        for task in self._tasks:
            task.cancel()
        return list(self._tasks)

    async def _connect(self, tenant: str) -> None:
        try:
            connection = await self._dialer.dial(self._origin, self._protocol, tenant)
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

    def _finish(
        self, tenant: str, batch: list[asyncio.Task[None]], check: asyncio.Task[None]
    ) -> None:
        self._slots.note_opening_early(tenant, -len(batch))
        self._tasks = set()
        for task in (*batch, check):
            if task.done() and not task.cancelled() and (error := task.exception()):
                self._unreachable = True
                log.error("Could not connect to %s", self._origin.authority, exc_info=error)
