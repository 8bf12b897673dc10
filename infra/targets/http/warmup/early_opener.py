"""Fills the hosts' reserves before a herd, at a pace that leaves the loop free for other work."""

import asyncio
from collections import deque
from collections.abc import Callable
from time import monotonic

from domain.job.http_rules import Origin
from infra.targets.http.host import Host
from infra.targets.http.slots import Slots
from infra.targets.http.warmup.forecast import Forecast, Herd

# In seconds.
_PLAN_EVERY = 0.25
_STEP = 0.02
_KEEP_AFTER_DUE = 3.0
_LAST_TOP_UP = 4.0  # before this, a host is topped up only when a quarter is missing

_SLOWEST_PACE = 500  # connections a second
_MOST_PER_STEP = 128
_MOST_OPENING = 1024


class EarlyOpener:
    def __init__(self, forecast: Forecast, slots: Slots, host: Callable[[Origin], Host]) -> None:
        self._forecast = forecast
        self._slots = slots
        self._host = host
        self._herd: Herd | None = None
        self._due: dict[Host, float] = {}  # the hosts that have a reserve
        self._unfilled: deque[tuple[Host, int]] = deque()
        self._pace = self._allowance = 0.0
        self._planned_at = self._stepped_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def watch(self) -> None:
        """Call it when the forecast has grown."""
        if self._timer is None and self._forecast.may_have_herd():
            self._timer = asyncio.get_running_loop().call_later(_STEP, self._tick)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _tick(self) -> None:
        self._timer, now = None, monotonic()
        try:
            if now >= self._planned_at + _PLAN_EVERY:
                self._plan(now)
            self._step(now)
        finally:
            if self._due or self._forecast.may_have_herd():
                pause = _STEP if self._unfilled else _PLAN_EVERY
                self._timer = asyncio.get_running_loop().call_later(pause, self._tick)

    def _plan(self, now: float) -> None:
        self._planned_at = now
        self._herd = herd = self._forecast.next_herd(now)
        self._unfilled.clear()
        wanted: dict[Host, int] = {}
        if herd:
            # One host never gets more than half of the slots.
            most = self._slots.size // 2
            wanted = {self._host(origin): min(n, most) for origin, n in herd.connections.items()}
            self._due.update(dict.fromkeys(wanted, herd.due))
            self._queue_unfilled(wanted, herd.due - now)
        for host, due in list(self._due.items()):
            if host not in wanted and not due <= now < due + _KEEP_AFTER_DUE:
                del self._due[host]
                host.close_reserve()

    def _queue_unfilled(self, wanted: dict[Host, int], seconds_left: float) -> None:
        # While a herd is being claimed its numbers grow, and each top-up costs a canary.
        enough = 1 if seconds_left < _LAST_TOP_UP else 0.75
        held = {host: len(host.open_reserve().connections) for host in wanted}
        for host in sorted(wanted, key=held.__getitem__):
            if held[host] < wanted[host] * enough:
                self._unfilled.append((host, wanted[host]))
        missing = sum(count - held[host] for host, count in self._unfilled)
        # To be done in half of the time, as other work may take the rest.
        self._pace = max(2 * missing / max(seconds_left - 1, _STEP), _SLOWEST_PACE)

    def _step(self, now: float) -> None:
        earned = self._pace * (now - self._stepped_at)
        self._allowance, self._stepped_at = min(self._allowance + earned, _MOST_PER_STEP), now
        slots = self._slots
        while self._herd and self._unfilled and self._allowance > 0:
            if slots.opening_early >= _MOST_OPENING:
                return
            host, wanted = self._unfilled.popleft()
            reserve = host.open_reserve()
            count = min(reserve.next_batch(wanted, self._herd.due, now), slots.room_for_early())
            if count > 0:
                reserve.open(count)
                self._allowance -= count + 1  # and the canary
