"""The open connections to one host that carry no request, and how long each may stay open."""

import asyncio
from collections.abc import Callable
from time import monotonic

from domain.job.http_rules import Origin
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import Dialer
from infra.targets.http.slots import Slots
from infra.targets.http.traits import LONG_KEEP_ALIVE, Traits
from infra.targets.http.warmup.canary import serves_new_clients
from infra.targets.http.warmup.reserve import Reserve

# Seconds until the next canary, if the last proved nothing because the idle connections got used.
_CHECK_AGAIN = 10
# A host whose last idle connection has expired this often is called regularly, so it is worth
# finding out whether it keeps connections open for longer.
_REGULAR = 3


class IdlePool:
    """Keeps a host's idle connections for reuse, unless they harm the server or have gone stale."""

    def __init__(
        self,
        origin: Origin,
        traits: Traits,
        slots: Slots,
        dialer: Dialer,
        on_response: Callable[[Connection], None],
    ) -> None:
        """`on_response` is called when a request on any of the host's connections is over."""
        self._origin = origin
        self._traits = traits
        self._slots = slots
        self._dialer = dialer
        self._on_response = on_response
        # The connections are ordered from the oldest to the newest.
        self._idle: dict[Connection, None] = {}
        self._reserve: Reserve | None = None
        self._canary: asyncio.Task[None] | None = None
        # A used connection that is left idle, to see how long the server keeps it open.
        self._observed: Connection | None = None

    @property
    def is_unused(self) -> bool:
        """Whether the pool has no connection and no task, so that it can be thrown away."""
        return not (self._idle or self._reserve or self._canary or self._observed)

    def available(self) -> int:
        """Returns how many connections `take` has to choose from."""
        return len(self._idle) + (len(self._reserve.connections) if self._reserve else 0)

    def new_connection(self) -> Connection:
        """Returns the protocol object for a connection that is being opened to this host."""
        return Connection(self._on_response, self._on_closed)

    def put(self, connection: Connection, *, has_waiting_calls: bool) -> None:
        """Keeps a connection for reuse. It is closed if it would only block the server."""
        now = monotonic()
        if now < self._traits.blocked_until and not has_waiting_calls:
            connection.close()
            return
        self._idle[connection] = None
        self._slots.idle[connection] = now
        if now >= self._traits.check_at and self._canary is None:
            self._traits.check_at = now + _CHECK_AGAIN
            self._canary = asyncio.create_task(self._check_with_canary())

    def take(self, now: float) -> Connection | None:
        """Removes and returns the newest usable connection, or else one from the reserve."""
        while self._idle:
            connection, _ = self._idle.popitem()
            is_fresh = self._idle_until(connection) > now
            self._slots.idle.pop(connection, None)
            if is_fresh and connection.is_quiet():
                return connection
            connection.close()
        return self._reserve.take(now) if self._reserve else None

    def open_reserve(self) -> Reserve:
        """Returns the host's reserve for a coming herd, which is created empty if there is none."""
        if self._reserve is None:
            self._reserve = Reserve(
                self._origin, self._traits, self._slots, self._dialer, self.new_connection
            )
        return self._reserve

    def close_reserve(self) -> list[asyncio.Task[None]]:
        """Closes the reserve, if there is one. Returns the tasks that this has cancelled."""
        reserve, self._reserve = self._reserve, None
        return reserve.close() if reserve else []

    def retire_before(self, time: float) -> None:
        """Retires the connections that would be stale by `time`, so that new ones replace them."""
        for connection in list(self._idle):
            if self._idle_until(connection) < time:
                self._retire(connection)

    def close_stale(self, now: float) -> None:
        """Retires the connections that have been idle too long, and ends a finished observation."""
        while self._idle and self._idle_until(oldest := next(iter(self._idle))) <= now:
            self._retire(oldest)
        if self._observed and self._slots.idle.get(self._observed, now) + LONG_KEEP_ALIVE <= now:
            self._traits.keeps_connections = self._observed.is_quiet()
            self._discard(self._observed)

    def close(self) -> list[asyncio.Task[None]]:
        """Closes all connections. Returns the tasks that this has cancelled."""
        self._discard_all()
        tasks = self.close_reserve()
        if self._canary:
            self._canary.cancel()
            tasks.append(self._canary)
        return tasks

    def _idle_until(self, connection: Connection) -> float:
        limit = self._traits.keep_idle_for(is_used=connection.requests > 0)
        return self._slots.idle.get(connection, 0) + limit

    def _retire(self, connection: Connection) -> None:
        """Closes a stale connection, or leaves it open and unused to observe the server."""
        traits = self._traits
        traits.idle_closings += len(self._idle) == 1
        is_wanted = traits.keeps_connections is None and traits.idle_closings >= _REGULAR
        if is_wanted and connection.requests and traits.tolerates_idle and not self._observed:
            del self._idle[connection]
            self._observed = connection
        else:
            self._discard(connection)

    async def _check_with_canary(self) -> None:
        """Closes the idle connections if they keep the server from serving anyone else."""
        before = {connection: connection.requests for connection in self._idle}
        try:
            served = bool(before) and await serves_new_clients(self._origin, self._dialer)
        finally:
            self._canary = None
        if not any(one in self._idle and one.requests == before[one] for one in before):
            return
        if served:
            self._traits.passed_check(len(self._idle), monotonic())
        else:
            self._traits.failed_check(len(self._idle), monotonic())
            self._discard_all()

    def _on_closed(self, connection: Connection) -> None:
        if self._reserve:
            self._reserve.on_closed(connection)
        # A connection that is still listed as idle was closed by the server, and not by us.
        if connection.requests and connection in self._slots.idle:
            self._traits.keeps_connections = False if connection is self._observed else None
        self._discard(connection)

    def _discard_all(self) -> None:
        for connection in [*self._idle, *filter(None, [self._observed])]:
            self._discard(connection)

    def _discard(self, connection: Connection) -> None:
        if connection is self._observed:
            self._observed = None
        self._idle.pop(connection, None)
        self._slots.idle.pop(connection, None)
        connection.close()
