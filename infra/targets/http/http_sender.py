"""Sends calls to HTTP targets, through a `Host` for each origin in use."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from time import monotonic

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from commands.fairness.fair_queue import FairQueue
from domain.job.http_rules import Origin
from domain.job.target import HttpTarget
from domain.run.attempt import Result
from domain.run.echoes import without_echoes
from domain.times import SECOND, Duration
from infra.settings import Settings
from infra.targets.calls import Calls
from infra.targets.http.dialer import Dialer
from infra.targets.http.host import SLICE, Host, HttpCall
from infra.targets.http.known_hosts import KnownHosts
from infra.targets.http.slots import Slots
from infra.targets.http.warmup.early_opener import EarlyOpener
from infra.targets.http.warmup.forecast import Forecast
from infra.targets.request import build_request

# A warm-up opens connections `_WARM_AHEAD` before their calls start. The calls of each `_WARM_STEP`
# share one warm-up. The two together must stay well below `IDLE_LIMIT`.
_WARM_AHEAD: Duration = 400
_WARM_STEP: Duration = 200
_CLOSE_STALE_EVERY = 0.5  # seconds


@dataclass(slots=True)
class _WarmUp:
    """The hosts that have calls starting within one `_WARM_STEP`, and how many calls each has."""

    timer: asyncio.Handle
    calls: Counter[Origin] = field(default_factory=Counter)
    callers: FairQueue[str, tuple[str, Origin]] = field(default_factory=FairQueue)


class HttpSender:
    """The `TargetSender` for HTTP. All hosts share the process's connection slots."""

    mask_secrets = staticmethod(without_echoes)

    def __init__(self, settings: Settings, calls: Calls, slots: int) -> None:
        self._calls = calls
        self._slots = Slots(slots)
        self._dialer = Dialer(settings)
        self._known = KnownHosts()
        self._forecast = Forecast(self._known)
        self._hosts: dict[Origin, Host] = {}
        self._early = EarlyOpener(self._forecast, self._slots, lambda to: self._host(to).idle)
        # The hosts that may be able to start calls. They are served round-robin over tenants, so a
        # host is queued under each tenant that calls it, and served only for the first of those.
        self._runnable: set[Host] = set()
        self._run_queue: FairQueue[str, Host] = FairQueue()
        # The hosts at which calls may still be waiting.
        self._congested: dict[Host, None] = {}
        self._close_stale_at = 0.0
        self._next_slice: asyncio.Handle | None = None
        self._warm_ups: dict[int, _WarmUp] = {}

    @property
    def needs_ticking(self) -> bool:
        return bool(self._hosts or self._warm_ups)

    def has_sockets_to_spare(self, share: float) -> bool:
        """Whether the calls in flight and those prepared fit in `share` of the slots."""
        return self._forecast.fits(self._slots.free - int(self._slots.size * (1 - share)))

    def prepare(self, dispatch: Dispatch, target: HttpTarget, listener: Listener) -> HttpCall:
        """Builds and signs the request, looks up the host's name, and plans its connection."""
        origin, request = build_request(dispatch, target)
        tenant = dispatch.tenant
        self._dialer.resolver.resolve(tenant, origin.host)
        self._known.note_use(tenant, origin)
        now = listener.now()
        if self._forecast.add(tenant, origin, dispatch.starts_at, now):
            self._early.start()
        step = dispatch.starts_at // _WARM_STEP
        if step not in self._warm_ups:
            wait = step * _WARM_STEP - _WARM_AHEAD - now
            timer = asyncio.get_running_loop().call_later(max(wait, 0) / SECOND, self._warm, step)
            self._warm_ups[step] = _WarmUp(timer)
        warm_up = self._warm_ups[step]
        warm_up.calls[origin] += 1
        warm_up.callers.put(tenant, (tenant, origin))
        return HttpCall(dispatch, listener, self, origin=origin, request=request)

    def drop(self, call: HttpCall) -> None:
        """Cancels the plans to open a connection for a call that will not be dispatched."""
        starts_at = call.dispatch.starts_at
        self._forecast.remove(call.origin, starts_at)
        if warm_up := self._warm_ups.get(starts_at // _WARM_STEP):
            warm_up.calls[call.origin] -= 1

    def enqueue(self, calls: list[HttpCall]) -> None:
        # A claim takes a tenant's runs together, so neighbours often have one tenant and host.
        for (tenant, origin), group in groupby(calls, attrgetter("dispatch.tenant", "origin")):
            host = self._host(origin)
            for call in group:
                host.waiting.put(tenant, call)
            self._congested[host] = None
            self._make_runnable(tenant, host)

    def serve(self) -> None:
        """Starts a `SLICE` of the waiting calls, and the rest in later iterations of the loop."""
        work = 0
        while work < SLICE and (host := self._run_queue.take()):
            started = 0
            if host in self._runnable:
                self._runnable.remove(host)
                started = host.serve()
            if started == SLICE and host.waiting:
                self._make_runnable(host.waiting.next_tenant(), host)
            work += max(started, 1)
        if self._run_queue and self._next_slice is None:
            self._next_slice = asyncio.get_running_loop().call_soon(self._serve_next_slice)

    def withdraw(self, call: HttpCall) -> Result | None:
        return self._hosts[call.origin].withdraw(call)

    def tick(self, now: float) -> None:
        """Raises slow hosts' limits, starts waiting calls, and closes stale connections."""
        self._slots.tick()
        for host in list(self._congested):
            if host.waiting:
                host.adjust_limit(now)
                self._make_runnable(host.waiting.next_tenant(), host)
            else:
                del self._congested[host]
        if now >= self._close_stale_at:
            self._close_stale_at = now + _CLOSE_STALE_EVERY
            for origin, host in list(self._hosts.items()):
                host.idle.close_stale(now)
                if host.is_unused:
                    del self._hosts[origin]
        self.serve()

    async def close(self) -> None:
        for warm_up in self._warm_ups.values():
            warm_up.timer.cancel()
        self._early.close()
        self._runnable.clear()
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

    def _make_runnable(self, tenant: str, host: Host) -> None:
        self._runnable.add(host)
        self._run_queue.put(tenant, host)

    def _serve_next_slice(self) -> None:
        self._next_slice = None
        self.serve()

    def _warm(self, step: int, began: float | None = None) -> None:
        """Warms up a `SLICE` of the step's hosts, and goes on later until their calls are due."""
        now, work = monotonic(), 0
        began = began or now
        until = began + (_WARM_AHEAD + _WARM_STEP) / SECOND
        warm_up = self._warm_ups.pop(step)
        while work < SLICE and (caller := warm_up.callers.take()):
            tenant, origin = caller
            # A host is warmed once, for the first of its tenants that can take a slot.
            wanted = warm_up.calls.pop(origin, 0) if self._slots.can_warm(tenant) else 0
            opened = self._host(origin).warm(tenant, wanted, until) if wanted > 0 else 0
            work += max(opened, 1)
        if warm_up.callers and now < began + _WARM_AHEAD / SECOND:
            warm_up.timer = asyncio.get_running_loop().call_soon(self._warm, step, began)
            self._warm_ups[step] = warm_up
