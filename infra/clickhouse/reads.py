"""The read side as a web process sees it: queries off the event loop, each with its `as_of`."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from commands.fairness.shares import Shares
from domain.errors import RequestError, Unavailable
from domain.times import SECOND, Duration, Instant, format_instant
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.lag import LagGauge
from infra.clickhouse.migrations import require_schema
from infra.settings import Settings
from queries.context import QueryContext
from queries.freshness import as_of_tenant, freshness

Result = TypeVar("Result")

_THREADS = 12
# So that one tenant's queries leave threads, and ClickHouse's memory, for the others.
_THREADS_PER_TENANT = 3
_LOOK_SECONDS = 0.1
_STALE_SECONDS = 0.3
_SCHEMA_SECONDS = 2
# With `as_of` further behind than this, a cell may be away that is not the tenant's.
_USUAL_LAG: Duration = 2 * SECOND
_TENANT_LOOK_SECONDS = 0.25
_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Answered(Generic[Result]):
    result: Result
    as_of: Instant
    now: Instant


@dataclass(frozen=True)
class _Look:
    """At how fresh the tables are. Requests share one for a moment, to save a query each."""

    as_of: Instant
    history: Duration
    clock: Instant
    taken: float

    @property
    def is_recent(self) -> bool:
        return self.clock - self.as_of <= _USUAL_LAG

    def now(self, monotonic: float) -> Instant:
        """By ClickHouse's clock."""
        return self.clock + round((monotonic - self.taken) * SECOND)


class Reads:
    def __init__(self, settings: Settings) -> None:
        self._clickhouse = ClickHouse(settings, _TIMEOUT_SECONDS)
        self._wait_seconds = settings.fresh_wait / SECOND
        self._threads = ThreadPoolExecutor(_THREADS, "query")
        self._turns = Shares("queries", _THREADS, _THREADS_PER_TENANT)
        self._looking: asyncio.Future[_Look] | None = None
        self._last: _Look | None = None
        self._history: Duration = 0
        self._schema_seen = -math.inf
        # A node that fills history all by itself is not ready before `fresh` can work.
        feeders = {"relay", "projector"} if settings.kafka_servers else {"relay"}
        self._awaits_history = feeders <= settings.roles and len(settings.cells) == 1
        # On any other node, the process of those roles keeps the gauge.
        self._keeps_gauge = not settings.roles & {"relay", "projector"}
        self._gauging: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if self._keeps_gauge:
            self._gauging = asyncio.create_task(self._keep_gauge())

    async def ready(self) -> str | None:
        try:
            look = await self._look(time.monotonic() + 2)
        except RequestError as refusal:
            return str(refusal)
        self._awaits_history = self._awaits_history and not look.as_of
        return "the first events have yet to reach ClickHouse" if self._awaits_history else None

    async def close(self) -> None:
        if self._gauging:
            self._gauging.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._clickhouse.close()

    async def ask(
        self, tenant: str | None, query: Callable[[QueryContext], Result], *, fresh: bool
    ) -> Answered[Result]:
        """With `fresh`, the answer holds all that was committed before this call."""
        arrival = time.monotonic()
        deadline = arrival + self._wait_seconds
        look = await self._look(deadline)
        as_of = await self._as_of(tenant, look)
        while fresh and as_of <= look.now(arrival):
            pause = _LOOK_SECONDS / 2 if look.is_recent else _TENANT_LOOK_SECONDS
            if time.monotonic() + pause + 2 * _LOOK_SECONDS > deadline:
                raise Unavailable(
                    f"history is complete only up to {format_instant(as_of)};"
                    " try again, or do without `fresh`"
                )
            await asyncio.sleep(pause)
            look = await self._look(deadline + 1)
            as_of = await self._as_of(tenant, look)
        context = QueryContext(self._clickhouse, tenant, look.now(time.monotonic()), look.history)
        return Answered(await self._in_turn(tenant, partial(query, context)), as_of, context.now)

    async def _as_of(self, tenant: str | None, look: _Look) -> Instant:
        if tenant is None or look.is_recent:
            return look.as_of
        own = await self._in_turn(tenant, partial(as_of_tenant, self._clickhouse, tenant))
        return max(own, look.as_of)

    async def _in_turn(self, tenant: str | None, query: Callable[[], Result]) -> Result:
        loop = asyncio.get_running_loop()
        return await self._turns.run(tenant, lambda: loop.run_in_executor(self._threads, query))

    async def _keep_gauge(self) -> None:
        gauge = LagGauge(self._clickhouse)
        while True:
            pause = await asyncio.to_thread(gauge.step)
            await asyncio.sleep(pause)

    async def _look(self, deadline: float) -> _Look:
        """A look that is a little old is used while the next is being taken."""
        age = time.monotonic() - self._last.taken if self._last else math.inf
        if age > _LOOK_SECONDS and (self._looking is None or self._looking.done()):
            self._looking = asyncio.ensure_future(asyncio.to_thread(self._take_look))
            # Its failure may have nobody waiting for it.
            self._looking.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._last and age < _STALE_SECONDS:
            return self._last
        assert self._looking
        try:
            return await asyncio.wait_for(
                asyncio.shield(self._looking), deadline - time.monotonic()
            )
        except TimeoutError:
            raise Unavailable("ClickHouse does not answer") from None

    def _take_look(self) -> _Look:
        if time.monotonic() - self._schema_seen > _SCHEMA_SECONDS:
            self._history = require_schema(self._clickhouse)
            self._schema_seen = time.monotonic()
        # The clock is read after this, so a time worked out from the pair is never too early.
        taken = time.monotonic()
        as_of, clock = freshness(self._clickhouse)
        self._last = _Look(as_of, self._history, clock, taken)
        return self._last
