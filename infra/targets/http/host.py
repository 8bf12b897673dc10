"""Sends the calls for one host, which here means one scheme, name and port."""

import asyncio
import logging
from time import monotonic

from commands.fairness.fair_queue import FairQueue
from domain.job.http_rules import Origin
from domain.run.attempt import Result
from infra.targets.calls import Calls
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import NO_TENANT, Dialer, Unreachable
from infra.targets.http.idle_pool import IdlePool
from infra.targets.http.slots import Slots
from infra.targets.http.traits import BASE_CONNECTIONS, Traits
from infra.targets.target_sender import Call

log = logging.getLogger(__name__)

# At most this many calls are started, or connections opened, in one iteration of the event loop.
SLICE = 256
# A slow host is allowed at most this many further connections at each tick.
_MAX_GROWTH = 256
# A response or a connect that takes more than this many seconds counts as slow.
_SLOW_RESPONSE = 0.02
_SLOW_OPENING = 0.1
# After a response, only this many tenants are checked for a free slot. Each tick checks them all.
_MAX_TENANTS_CHECKED = 8


class HttpCall(Call, kw_only=True, eq=False, gc=False):
    """A call to an HTTP target, with the bytes of its signed request."""

    origin: Origin
    request: bytes
    # The connection that carries the request, or the task that is opening one for it.
    via: Connection | asyncio.Task[None] | None = None


class Host:
    """Starts a host's waiting calls round-robin over tenants, and opens connections as needed."""

    def __init__(
        self, origin: Origin, traits: Traits, calls: Calls, slots: Slots, dialer: Dialer
    ) -> None:
        self.waiting: FairQueue[str, HttpCall] = FairQueue()
        self.idle = IdlePool(origin, traits, slots, dialer, self._on_response)
        self._origin = origin
        self._traits = traits
        self._calls = calls
        self._slots = slots
        self._dialer = dialer
        # No connection is opened while this many are busy or being opened.
        self._max_active = BASE_CONNECTIONS
        # These two hold the time at which each entry was added, and are ordered by it.
        self._busy: dict[Connection, tuple[HttpCall, float]] = {}
        self._opening: dict[asyncio.Task[None], float] = {}

    @property
    def is_unused(self) -> bool:
        """Whether the host has no call and no connection, so that it can be thrown away."""
        return not (self._busy or self._opening or self.waiting) and self.idle.is_unused

    def warm(self, tenant: str, wanted: int, until: float) -> int:
        """Opens connections for `wanted` calls that start by `until`. Returns how many it opens.

        Each holds one of the tenant's slots until it is open.
        """
        if monotonic() < self._traits.blocked_until:
            return 0
        self.idle.retire_before(until)
        active = self._active()
        for _ in range(min(wanted, BASE_CONNECTIONS) - self.idle.available() - active):
            if self._slots.can_warm(tenant):
                self._slots.take(tenant)
                self._open(tenant, None)
        return self._active() - active

    def adjust_limit(self, now: float) -> None:
        """Allows a connection for each slow request, and about as many again for new ones.

        So a fast host keeps `BASE_CONNECTIONS`, and a slow one's limit can double at each tick.
        """
        slow = self._active()
        for _, since in reversed(self._busy.values()):
            if since < now - _SLOW_RESPONSE:
                break
            slow -= 1
        for since in reversed(self._opening.values()):
            if since < now - _SLOW_OPENING:
                break
            slow -= 1
        self._max_active = slow + min(max(slow, BASE_CONNECTIONS), _MAX_GROWTH)

    def serve(self, max_tenants: int | None = None) -> int:
        """Starts up to `SLICE` waiting calls, as far as slots allow. Returns how many it started.

        It stops early once `max_tenants` tenants in a row can get no slot.
        """
        started = 0
        while self.waiting and started < SLICE:
            available = self.idle.available()
            if not available and self._active() >= self._max_active:
                break
            call = self.waiting.take(self._can_start if available else self._can_open, max_tenants)
            if call is None:
                break
            started += 1
            now = monotonic()
            connection = self.idle.take(now)
            self._slots.take(call.dispatch.tenant)
            self._calls.start(call, now)
            if connection is None:
                call.via = self._open(call.dispatch.tenant, call)
            else:
                self._write(call, connection, now)
        return started

    def withdraw(self, call: HttpCall) -> Result | None:
        """Stops a call and closes its connection. Returns its result if a status has arrived."""
        via, call.via = call.via, None
        if via is None:
            self.waiting.remove(call.dispatch.tenant, call)
            return None
        self._slots.release(call.dispatch.tenant)
        if isinstance(via, Connection):
            del self._busy[via]
            via.close()
            return via.response.result(call.listener.now) if via.response.status else None
        del self._opening[via]
        via.cancel()
        return None

    def close(self) -> list[asyncio.Task[None]]:
        """Closes the idle connections and stops opening others. Returns the cancelled tasks."""
        for task in self._opening:
            task.cancel()
        return [*self._opening, *self.idle.close()]

    def _active(self) -> int:
        return len(self._busy) + len(self._opening)

    def _can_start(self, tenant: str) -> bool:
        return self._slots.can_take(tenant, len(self._busy) + len(self._opening))

    def _can_open(self, tenant: str) -> bool:
        return self._can_start(tenant) and self._slots.may_open(tenant)

    def _open(self, tenant: str, call: HttpCall | None) -> asyncio.Task[None]:
        # A warm-up must not use up the openings of the tenant's calls that are already due.
        self._slots.note_opening(tenant if call else NO_TENANT)
        task = asyncio.create_task(self._connect(tenant, call))
        self._opening[task] = monotonic()
        return task

    async def _connect(self, tenant: str, call: HttpCall | None) -> None:
        """Opens a connection with the tenant's slot, for `call` or else for the idle pool."""
        connection, error = None, f"{self._origin.authority} closed the connection at once"
        try:
            connection = await self._dialer.dial(self._origin, self.idle.new_connection, tenant)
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
                self._slots.release(tenant)
                self._keep(connection)
            else:
                self._write(call, connection, monotonic())
        else:
            self._slots.release(tenant)
            if call is not None:
                call.via = None
                self._calls.end(call, Result("failed", error))
        self.serve(_MAX_TENANTS_CHECKED)

    def _write(self, call: HttpCall, connection: Connection, now: float) -> None:
        if call.may_be_written():
            call.state, call.via = "written", connection
            self._busy[connection] = call, now
            connection.write(call.request)
            call.request = b""
        else:
            call.via = None
            self._slots.release(call.dispatch.tenant)
            self._keep(connection)
            self._calls.unsent(call)

    def _on_response(self, connection: Connection) -> None:
        call, since = self._busy.pop(connection)
        now = monotonic()
        self._traits.note_response_time(now - since)
        call.via = None
        self._slots.release(call.dispatch.tenant)
        self._calls.end(call, connection.response.result(call.listener.now))
        if not connection.is_reusable():
            connection.close()
        # The server has kept this connection open after an earlier response, so the next call goes
        # straight onto it, without the system call with which the idle pool checks a connection.
        elif connection.requests > 1 and (
            following := self.waiting.take(self._can_start, _MAX_TENANTS_CHECKED)
        ):
            self._slots.take(following.dispatch.tenant)
            self._calls.start(following, now)
            self._write(following, connection, now)
            return
        else:
            self._keep(connection)
        self.serve(_MAX_TENANTS_CHECKED)

    def _keep(self, connection: Connection) -> None:
        self.idle.put(connection, has_waiting_calls=bool(self.waiting))
