"""The connections to one origin, and the calls that wait for them."""

import asyncio
import logging
from time import monotonic

from commands.fairness.fair_queue import FairQueue
from domain.job.http_rules import Origin
from domain.run.attempt import Result
from infra.targets.calls import Call, Calls
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import AHEAD, Dialer, Unreachable
from infra.targets.http.slots import Slots
from infra.targets.http.traits import FEW, LONG_KEEP_ALIVE, Traits
from infra.targets.http.warmup.canary import serves_new_clients
from infra.targets.http.warmup.reserve import Reserve

log = logging.getLogger(__name__)

# So many calls are started, or connections opened, before the loop has a turn.
SLICE = 256
_MOST_GROWTH = 256
_SLOW_ANSWER = 0.02
_SLOW_OPENING = 0.1
# After an answer only so many tenants are asked whether they have room; each tick asks all.
_QUICK_LOOK = 8
# Seconds until the next canary, when the connection that one was to check got used meanwhile.
_CHECK_AGAIN = 10
# A host whose connections have timed out so often is called regularly, and is worth observing.
_REGULAR = 3


class HttpCall(Call, kw_only=True, eq=False, gc=False):
    origin: Origin
    request: bytes
    via: Connection | asyncio.Task[None] | None = None


class Host:
    def __init__(
        self, origin: Origin, traits: Traits, calls: Calls, slots: Slots, dialer: Dialer
    ) -> None:
        self.waiting: FairQueue[str, HttpCall] = FairQueue()
        self._origin = origin
        self._traits = traits
        self._calls = calls
        self._slots = slots
        self._dialer = dialer
        self._width = FEW
        # Each is oldest first.
        self._idle: dict[Connection, None] = {}
        self._busy: dict[Connection, tuple[HttpCall, float]] = {}
        self._opening: dict[asyncio.Task[None], float] = {}
        self._reserve: Reserve | None = None
        self._check: asyncio.Task[None] | None = None
        # A used connection that is left idle, to see how long the server keeps it.
        self._observed: Connection | None = None

    @property
    def unused(self) -> bool:
        in_use = self._busy or self._idle or self._opening or self.waiting
        return not (in_use or self._reserve or self._check or self._observed)

    def open_reserve(self) -> Reserve:
        if self._reserve is None:
            self._reserve = Reserve(
                self._origin, self._traits, self._slots, self._dialer, self._new_connection
            )
        return self._reserve

    def close_reserve(self) -> list[asyncio.Task[None]]:
        reserve, self._reserve = self._reserve, None
        return reserve.close() if reserve else []

    def warm(self, wanted: int, until: float) -> int:
        """Have connections open for calls that are about to be released. Says how many it opens."""
        if monotonic() < self._traits.blocked_until:
            return 0
        for connection in list(self._idle):
            if self._idle_until(connection) < until:
                self._retire(connection)
        held = self._held()
        for _ in range(min(wanted, FEW) - self._ready() - held):
            if self._slots.has_room(AHEAD, len(self._slots.idle)):
                self._slots.take(AHEAD)
                self._open(None)
        return self._held() - held

    def close_stale(self, now: float) -> None:
        while self._idle and self._idle_until(oldest := next(iter(self._idle))) <= now:
            self._retire(oldest)
        if self._observed and self._slots.idle.get(self._observed, now) + LONG_KEEP_ALIVE <= now:
            self._traits.keeps_connections = self._observed.is_quiet()
            self._discard(self._observed)

    def widen(self, now: float) -> None:
        """Slow requests do not count against the few, and the more there are the more may join."""
        slow = self._held()
        for _, since in reversed(self._busy.values()):
            if since < now - _SLOW_ANSWER:
                break
            slow -= 1
        for since in reversed(self._opening.values()):
            if since < now - _SLOW_OPENING:
                break
            slow -= 1
        self._width = slow + min(max(slow, FEW), _MOST_GROWTH)

    def serve(self, tries: int | None = None) -> int:
        """Start the waiting calls that there is room for, up to `SLICE`. Says how many."""
        started = 0
        while self.waiting and started < SLICE:
            ready = self._ready()
            if not ready and self._held() >= self._width:
                break
            has_room = self._has_room if ready else self._has_room_to_open
            call = self.waiting.take(has_room, tries)
            if call is None:
                break
            started += 1
            now = monotonic()
            connection = self._take_idle(now)
            self._slots.take(call.dispatch.tenant)
            self._calls.start(call, now)
            if connection is None:
                call.via = self._open(call)
            else:
                self._write(call, connection, now)
        return started

    def withdraw(self, call: HttpCall) -> Result | None:
        via, call.via = call.via, None
        if via is None:
            self.waiting.remove(call.dispatch.tenant, call)
            return None
        self._slots.give(call.dispatch.tenant)
        if isinstance(via, Connection):
            del self._busy[via]
            via.close()
            return via.answer.result(call.listener.now) if via.answer.status else None
        del self._opening[via]
        via.cancel()
        return None

    def close(self) -> list[asyncio.Task[None]]:
        self._discard_idle()
        tasks = [*self._opening, *filter(None, [self._check]), *self.close_reserve()]
        for task in tasks:
            task.cancel()
        return tasks

    def _ready(self) -> int:
        return len(self._idle) + (len(self._reserve.connections) if self._reserve else 0)

    def _idle_until(self, connection: Connection) -> float:
        limit = self._traits.keep_idle_for(is_used=connection.requests > 0)
        return self._slots.idle.get(connection, 0) + limit

    def _retire(self, connection: Connection) -> None:
        """Close a connection that has been idle for too long, or keep it to observe the server."""
        traits = self._traits
        traits.idle_closings += len(self._idle) == 1
        is_wanted = traits.keeps_connections is None and traits.idle_closings >= _REGULAR
        if is_wanted and connection.requests and traits.tolerates_idle and not self._observed:
            del self._idle[connection]
            self._observed = connection
        else:
            self._discard(connection)

    def _new_connection(self) -> Connection:
        return Connection(self._answered, self._closed)

    def _held(self) -> int:
        return len(self._busy) + len(self._opening)

    def _has_room(self, tenant: str) -> bool:
        return self._slots.has_room(tenant, len(self._busy) + len(self._opening))

    def _has_room_to_open(self, tenant: str) -> bool:
        return self._has_room(tenant) and self._slots.may_open(tenant)

    def _open(self, call: HttpCall | None) -> asyncio.Task[None]:
        self._slots.opening(call.dispatch.tenant if call else AHEAD)
        task = asyncio.create_task(self._connect(call))
        self._opening[task] = monotonic()
        return task

    async def _connect(self, call: HttpCall | None) -> None:
        connection, error = None, f"{self._origin.authority} closed the connection at once"
        tenant = call.dispatch.tenant if call else AHEAD
        try:
            connection = await self._dialer.dial(self._origin, self._new_connection, tenant)
        except Unreachable as unreachable:
            error = str(unreachable)
        except Exception as unexpected:
            log.exception("Could not connect to %s", self._origin.authority)
            error = f"could not connect to {self._origin.authority}: {type(unexpected).__name__}"
        task = asyncio.current_task()
        assert task is not None
        del self._opening[task]
        if connection is not None and connection.is_open():
            if call is None:
                self._slots.give(AHEAD)
                self._keep(connection)
            else:
                self._write(call, connection, monotonic())
        elif call is None:
            self._slots.give(AHEAD)
        else:
            call.via = None
            self._slots.give(call.dispatch.tenant)
            self._calls.end(call, Result("failed", error))
        self.serve(_QUICK_LOOK)

    def _write(self, call: HttpCall, connection: Connection, now: float) -> None:
        if call.may_be_written():
            call.stage, call.via = "written", connection
            self._busy[connection] = call, now
            connection.write(call.request)
            call.request = b""
        else:
            call.via = None
            self._slots.give(call.dispatch.tenant)
            self._keep(connection)
            self._calls.unsent(call)

    def _answered(self, connection: Connection) -> None:
        call, since = self._busy.pop(connection)
        now = monotonic()
        self._traits.answered_in(now - since)
        call.via = None
        self._slots.give(call.dispatch.tenant)
        self._calls.end(call, connection.answer.result(call.listener.now))
        if not connection.is_reusable():
            connection.close()
        # A herd's path. A connection that has outlived an answer before is spared `is_quiet`.
        elif connection.requests > 1 and (
            following := self.waiting.take(self._has_room, _QUICK_LOOK)
        ):
            self._slots.take(following.dispatch.tenant)
            self._calls.start(following, now)
            self._write(following, connection, now)
            return
        else:
            self._keep(connection)
        self.serve(_QUICK_LOOK)

    def _keep(self, connection: Connection) -> None:
        now = monotonic()
        if now < self._traits.blocked_until and not self.waiting:
            connection.close()
            return
        self._idle[connection] = None
        self._slots.idle[connection] = now
        if now >= self._traits.check_at and self._check is None:
            self._traits.check_at = now + _CHECK_AGAIN
            self._check = asyncio.create_task(self._check_idle())

    async def _check_idle(self) -> None:
        """Close the idle connections if they keep the server from serving anyone else."""
        before = {connection: connection.requests for connection in self._idle}
        try:
            served = bool(before) and await serves_new_clients(self._origin, self._dialer)
        finally:
            self._check = None
        if not any(one in self._idle and one.requests == before[one] for one in before):
            return
        if served:
            self._traits.passed_check(len(self._idle), monotonic())
        else:
            self._traits.failed_check(len(self._idle), monotonic())
            self._discard_idle()

    def _take_idle(self, now: float) -> Connection | None:
        while self._idle:
            connection, _ = self._idle.popitem()
            is_fresh = self._idle_until(connection) > now
            self._slots.idle.pop(connection, None)
            if is_fresh and connection.is_quiet():
                return connection
            connection.close()
        return self._reserve.take(now) if self._reserve else None

    def _closed(self, connection: Connection) -> None:
        if self._reserve:
            self._reserve.lost(connection)
        # One that is not listed as idle was closed by us.
        if connection.requests and connection in self._slots.idle:
            self._traits.keeps_connections = False if connection is self._observed else None
        self._discard(connection)

    def _discard_idle(self) -> None:
        for connection in [*self._idle, *filter(None, [self._observed])]:
            self._discard(connection)

    def _discard(self, connection: Connection) -> None:
        if connection is self._observed:
            self._observed = None
        self._idle.pop(connection, None)
        self._slots.idle.pop(connection, None)
        connection.close()
