"""The way to HTTP targets: a `Host` for each origin in use, all sharing the process's slots."""

import asyncio
from collections import Counter, OrderedDict
from time import monotonic

from commands.dispatch.dispatch import Dispatch
from domain.job.http_rules import Origin
from domain.job.target import HttpTarget
from domain.run.attempt import Result
from domain.times import SECOND, Duration
from infra.settings import Settings
from infra.targets.calls import Call, Calls, Listener
from infra.targets.dialer import Dialer
from infra.targets.early_opener import EarlyOpener
from infra.targets.forecast import Forecast
from infra.targets.host import SLICE, Host, HttpCall
from infra.targets.request import build_request
from infra.targets.slots import Slots
from infra.targets.traits import KnownHosts

# Connections are opened this long before their calls start, in steps that share a timer.
# The two together must stay well below `IDLE_LIMIT`.
_WARM_AHEAD: Duration = 400
_WARM_STEP: Duration = 200
_CLOSE_STALE_EVERY = 0.5  # seconds


class HttpRoute:
    def __init__(self, settings: Settings, calls: Calls, slots: int) -> None:
        self._calls = calls
        self._slots = Slots(slots)
        self._dialer = Dialer(settings)
        self._known = KnownHosts()
        self._forecast = Forecast(self._known)
        self._hosts: dict[Origin, Host] = {}
        self._early = EarlyOpener(self._forecast, self._slots, self._host)
        # Hosts that may be able to start calls, in turn.
        self._stirred: OrderedDict[Host, None] = OrderedDict()
        # Hosts at which calls may still be waiting.
        self._congested: dict[Host, None] = {}
        self._close_stale_at = 0.0
        self._next_slice: asyncio.Handle | None = None
        self._warm_ups: dict[int, tuple[asyncio.Handle, Counter[Origin]]] = {}

    @property
    def needs_ticking(self) -> bool:
        return bool(self._hosts or self._warm_ups)

    def has_sockets_to_spare(self, share: float) -> bool:
        return self._forecast.fits(self._slots.free - int(self._slots.size * (1 - share)))

    def prepare(self, dispatch: Dispatch, target: HttpTarget, listener: Listener) -> Call:
        origin, request = build_request(dispatch, target)
        self._dialer.resolve(origin.host)
        now = listener.now()
        self._forecast.add(origin, dispatch.starts_at, now)
        step = dispatch.starts_at // _WARM_STEP
        if step not in self._warm_ups:
            wait = step * _WARM_STEP - _WARM_AHEAD - now
            timer = asyncio.get_running_loop().call_later(max(wait, 0) / SECOND, self._warm, step)
            self._warm_ups[step] = timer, Counter()
        self._warm_ups[step][1][origin] += 1
        return HttpCall(dispatch, listener, self, origin=origin, request=request)

    def open_early(self) -> None:
        """Begin to open connections if what has been prepared makes a herd."""
        self._early.watch()

    def drop(self, call: HttpCall) -> None:
        """Open no connection for a prepared call that will not be released."""
        starts_at = call.dispatch.starts_at
        self._forecast.remove(call.origin, starts_at)
        if warm_up := self._warm_ups.get(starts_at // _WARM_STEP):
            warm_up[1][call.origin] -= 1

    def enqueue(self, call: Call) -> None:
        assert isinstance(call, HttpCall)
        host = self._host(call.origin)
        host.waiting.add(call)
        self._stirred[host] = self._congested[host] = None

    def serve(self) -> None:
        """Start what was enqueued: a slice now, and the rest in later turns of the loop."""
        started = 0
        while self._stirred and started < SLICE:
            host, _ = self._stirred.popitem(last=False)
            count = host.serve()
            if count == SLICE:
                self._stirred[host] = None
            started += count
        if self._stirred and self._next_slice is None:
            self._next_slice = asyncio.get_running_loop().call_soon(self._serve_next_slice)

    def withdraw(self, call: Call) -> Result | None:
        assert isinstance(call, HttpCall)
        return self._hosts[call.origin].withdraw(call)

    def tick(self, now: float) -> None:
        self._slots.tick()
        for host in list(self._congested):
            if host.waiting.lines:
                host.widen(now)
                self._stirred[host] = None
            else:
                del self._congested[host]
        if now >= self._close_stale_at:
            self._close_stale_at = now + _CLOSE_STALE_EVERY
            for origin, host in list(self._hosts.items()):
                host.close_stale(now)
                if host.unused:
                    del self._hosts[origin]
        self.serve()

    async def close(self) -> None:
        for timer, _ in self._warm_ups.values():
            timer.cancel()
        self._early.close()
        self._stirred.clear()
        opening = [task for host in self._hosts.values() for task in host.close()]
        await asyncio.gather(*opening, return_exceptions=True)
        self._dialer.close()

    def _host(self, origin: Origin) -> Host:
        host = self._hosts.get(origin)
        if host is None:
            traits = self._known.traits(origin)
            host = self._hosts[origin] = Host(
                origin, traits, self._calls, self._slots, self._dialer
            )
        return host

    def _serve_next_slice(self) -> None:
        self._next_slice = None
        self.serve()

    def _warm(self, step: int, began: float | None = None) -> None:
        """Warm up a slice of the hosts, and the rest in later turns until their calls are due."""
        now, opened = monotonic(), 0
        began = began or now
        until = began + (_WARM_AHEAD + _WARM_STEP) / SECOND
        _, calls = self._warm_ups.pop(step)
        while calls and opened < SLICE:
            origin, wanted = calls.popitem()
            if wanted > 0:
                opened += self._host(origin).warm(wanted, until)
        if calls and now < began + _WARM_AHEAD / SECOND:
            rest = asyncio.get_running_loop().call_soon(self._warm, step, began)
            self._warm_ups[step] = rest, calls
