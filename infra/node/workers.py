"""What workers ask of a node: leases, heartbeats and reports."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from commands import outcomes
from commands.dispatch.dispatch import Dispatch
from commands.outcomes import Ended
from commands.ports import Store
from commands.requests import HeartbeatState, Leased, Receipt
from domain.refusals import Unavailable
from domain.run.attempt import Result
from domain.run.token import Token, read_token, stamped
from domain.times import SECOND, Duration, Instant
from infra.node.cells import Cells
from infra.node.forwarder import Forwarder
from infra.node.queue_outlet import QueueOutlet
from infra.node.reports import Reports
from infra.node.waiters import Waiter, Waiters
from infra.settings import Settings

# Seconds past its wait for which a request trusts the claims' loop to answer it.
_PATIENCE = 10
_LAST_WORDS = 3
_BETWEEN_LOOKS = 0.5
_MOST_LEEWAY = 5
_MANY_REPORTS = 100


class Workers:
    def __init__(self, settings: Settings, cells: Cells) -> None:
        self._cells = cells
        self._waiters = Waiters()
        self._forwarder = Forwarder(cells)
        self._outlets = {
            name: QueueOutlet(name, settings, self._waiters, threads, self._forwarder)
            for name, threads in cells.threads.items()
        }
        self._reports = Reports[Ended, Receipt](
            cells, _report, lambda word: word.token.run_id, "stale"
        )
        self._beats = Reports[tuple[str | None, Token], HeartbeatState](
            cells, outcomes.heartbeat, lambda beat: beat[1].run_id, "stale"
        )
        self._polled: set[str] = set()
        self._following = asyncio.create_task(self._follow_tenants())
        self._loops = [asyncio.create_task(out.holding.run()) for out in self._outlets.values()]
        self._draining = False

    def now(self) -> Instant | None:
        """The time by any cell that this process has heard from."""
        leases = (outlet.holding.lease for outlet in self._outlets.values())
        return next((lease.now() for lease in leases if lease.id is not None), None)

    def begin_drain(self) -> None:
        self._draining = True
        for cell, outlet in self._outlets.items():
            outlet.holding.stop_claiming()
            outlet.holding.stop()
            for lane in self._waiters.lanes():
                for waiter in self._waiters.in_lane(lane, cell):
                    waiter.end_empty()

    async def close(self) -> None:
        self.begin_drain()
        self._following.cancel()
        await asyncio.wait(self._loops, timeout=_LAST_WORDS)

    async def lease(
        self,
        tenant: str | None,
        queue: str,
        worker: str,
        max_runs: int,
        wait: Duration,
        lease_for: Duration,
        hung_up: asyncio.Future[None],
    ) -> list[Leased]:
        if self._draining:
            raise Unavailable("this node is shutting down; ask another")
        cells = list(self._outlets)
        if tenant:
            cells = [await self._cells.name_for(tenant)]
            self._polled.add(tenant)
        waiter = Waiter((queue, tenant), worker, max_runs, wait, lease_for, cells)
        for cell in cells:
            # While another one is free, the next poll serves this one too.
            if not wait or all(other.cell for other in self._waiters.in_lane(waiter.lane, cell)):
                self._outlets[cell].holding.wake()
        self._waiters.add(waiter)
        either: list[asyncio.Future[object]] = [waiter.answer, hung_up]  # type: ignore[list-item]
        timeout = wait / SECOND + _PATIENCE
        wanted = False
        try:
            await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            wanted = not hung_up.done()
        finally:
            self._send_away(waiter, wanted)
        dispatches, now = waiter.answer.result() if wanted else ([], 0)
        return [_leased(dispatch, lease_for, now) for dispatch in dispatches]

    async def heartbeat(self, tenant: str | None, tokens: Sequence[str]) -> list[HeartbeatState]:
        beats = [(tenant, token) if (token := read_token(text)) else None for text in tokens]
        return await self._beats.submit(tenant, beats)

    async def report(
        self, tenant: str | None, reports: Sequence[tuple[str, Result]]
    ) -> list[Receipt]:
        words = [
            Ended(token, result, tenant) if (token := read_token(text)) else None
            for text, result in reports
        ]
        if len(words) >= _MANY_REPORTS and self._is_serving_a_herd():
            words = await self._step_aside(words)
        return await self._reports.submit(tenant, words)

    async def _step_aside(self, words: list[Ended | None]) -> list[Ended | None]:
        """A herd's successes can be recorded once its last runs have been handed over."""
        until = min(
            (word.token.handed_at or 0) + word.token.leeway * SECOND
            if word and word.result.outcome == "succeeded"
            else 0
            for word in words
        )
        arrival = self.now()
        while self._is_serving_a_herd() and (self.now() or until) < until:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return [word and replace(word, ended_at=arrival) for word in words]

    def _is_serving_a_herd(self) -> bool:
        return any(outlet.is_serving_a_herd() for outlet in self._outlets.values())

    async def _follow_tenants(self) -> None:
        """No fence stops a poll: a cell that lacks its tenant only seems to have no runs."""
        while True:
            await asyncio.sleep(_BETWEEN_LOOKS)
            tenants = self._polled | {tenant for tenant, _ in self._waiters.of_tenants()}
            self._polled = set()
            if tenants:
                await self._cells.refresh(tenants)
            for tenant, waiter in self._waiters.of_tenants():
                try:
                    waiter.turn_to(self._cells.last_known(tenant))
                except Unavailable as error:
                    if not waiter.answer.done():
                        waiter.answer.set_exception(error)

    def _send_away(self, waiter: Waiter, wanted: bool) -> None:
        waiter.end_empty()
        self._waiters.remove(waiter)
        unsent = list(waiter.held.values())
        if not wanted and not waiter.answer.exception():
            unsent += waiter.answer.result()[0]
        if waiter.cell:
            self._outlets[waiter.cell].holding.give_back(unsent)


def _report(store: Store, words: list[Ended]) -> list[Receipt]:
    return [
        "recorded" if changed else outcomes.receipt_for_repeat(store, word)
        for word, changed in zip(words, outcomes.record(store, words), strict=True)
    ]


def _leased(dispatch: Dispatch, lease_for: Duration, now: Instant) -> Leased:
    deadline = dispatch.starts_at + dispatch.timeout
    leeway = _MOST_LEEWAY if min(lease_for, dispatch.timeout) >= 2 * _MOST_LEEWAY * SECOND else 0
    return Leased(
        dispatch.tenant,
        dispatch.run_id,
        dispatch.job_id,
        dispatch.attempt,
        dispatch.scheduled_at,
        deadline,
        min(now + lease_for, deadline),
        dispatch.payload,
        stamped(dispatch.token, now, 0 if dispatch.is_awaited else leeway),
    )
