"""Fills the hosts' reserves before a herd, at a pace that leaves the loop free for other work."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from commands.fairness.fair_queue import FairQueue
from domain.job.http_rules import Origin
from infra.targets.http.idle_pool import IdlePool
from infra.targets.http.slots import Slots
from infra.targets.http.warmup.forecast import Forecast, Herd

# The times below are in seconds.
_PLAN_EVERY = 0.25
_STEP = 0.02
_KEEP_AFTER_DUE = 3.0
# Until the herd is this near, a reserve is topped up only when a quarter of it is missing.
_LAST_TOP_UP = 4.0

_SLOWEST_PACE = 500  # connections a second
_MAX_PER_STEP = 128


class _Need(NamedTuple):
    """The number of connections that a host's reserve should have, and the tenant they are for."""

    tenant: str
    pool: IdlePool
    connections: int


class EarlyOpener:
    """Follows the forecast: fills a reserve for each host of the next herd, and closes it after."""

    def __init__(
        self, forecast: Forecast, slots: Slots, pool: Callable[[Origin], IdlePool]
    ) -> None:
        """`pool` returns the idle pool of a host, which holds that host's reserve."""
        self._forecast = forecast
        self._slots = slots
        self._pool = pool
        self._herd: Herd | None = None
        # The pools that have a reserve, with the time at which its herd is due.
        self._due: dict[IdlePool, float] = {}
        self._unfilled: FairQueue[str, _Need] = FairQueue()
        self._pace = self._allowance = 0.0
        self._planned_at = self._stepped_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Starts to follow the forecast, which goes on until that shows no herd any more."""
        if self._timer is None:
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
        """Queues the reserves that the next herd needs filled, and closes the needless ones."""
        self._planned_at = now
        self._herd = herd = self._forecast.next_herd(now)
        self._unfilled = FairQueue()
        wanted: dict[IdlePool, _Need] = {}
        if herd:
            # One host never gets more than half of the slots.
            limit = self._slots.size // 2
            for origin, count in herd.connections.items():
                pool = self._pool(origin)
                wanted[pool] = _Need(herd.tenants[origin], pool, min(count, limit))
            self._due.update(dict.fromkeys(wanted, herd.due))
            self._queue_unfilled(wanted, herd.due - now)
        for pool, due in list(self._due.items()):
            if pool not in wanted and not due <= now < due + _KEEP_AFTER_DUE:
                del self._due[pool]
                pool.close_reserve()

    def _queue_unfilled(self, wanted: dict[IdlePool, _Need], seconds_left: float) -> None:
        # While a herd is being claimed its numbers grow, and each top-up costs a canary.
        enough = 1 if seconds_left < _LAST_TOP_UP else 0.75
        held = {pool: len(pool.open_reserve().connections) for pool in wanted}
        missing = 0
        for pool in sorted(wanted, key=held.__getitem__):
            need = wanted[pool]
            if held[pool] < need.connections * enough:
                self._unfilled.put(need.tenant, need)
                missing += need.connections - held[pool]
        # The pace aims to finish in half of the time, since other work may take the rest.
        self._pace = max(2 * missing / max(seconds_left - 1, _STEP), _SLOWEST_PACE)

    def _step(self, now: float) -> None:
        """Opens as many connections as the pace allows by now, round-robin over tenants."""
        earned = self._pace * (now - self._stepped_at)
        self._allowance, self._stepped_at = min(self._allowance + earned, _MAX_PER_STEP), now
        slots = self._slots
        while self._herd and self._allowance > 0:
            if (need := self._unfilled.take(slots.may_open_early)) is None:
                return
            tenant, pool, wanted = need
            reserve = pool.open_reserve()
            count = min(reserve.next_batch(wanted, self._herd.due, now), slots.capacity_for_early())
            if count > 0:
                reserve.open(tenant, count)
                self._allowance -= count + 1  # Each batch is followed by a canary.
