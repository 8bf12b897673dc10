"""What workers ask of a node: leases, heartbeats and reports."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from commands import outcomes
from commands.handover import Handover
from commands.outcomes import Ended
from commands.ports import Store
from commands.requests import HeartbeatState, Leased, Receipt
from domain.refusals import Unavailable
from domain.run.attempt import Result
from domain.run.token import read_token, stamped
from domain.times import SECOND, Duration, Instant
from infra.node.batcher import Batcher
from infra.node.cells import Cells
from infra.node.queue_outlet import QueueOutlet
from infra.node.waiters import Waiter, Waiters
from infra.settings import Settings

T = TypeVar("T")
A = TypeVar("A", bound=str)

# Seconds past its wait for which a request trusts the claims' loop to answer it.
_PATIENCE = 10
_LAST_WORDS = 3


class Workers:
    def __init__(self, settings: Settings, cells: Cells) -> None:
        self._cells = cells
        self._waiters = Waiters()
        self._outlets = {
            name: QueueOutlet(name, settings, self._waiters, threads)
            for name, threads in cells.threads.items()
        }
        self._reports = {
            name: Batcher(threads.bind(_report)) for name, threads in cells.threads.items()
        }
        self._beats = {
            name: Batcher(threads.bind(outcomes.heartbeat))
            for name, threads in cells.threads.items()
        }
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
        await asyncio.wait(self._loops, timeout=_LAST_WORDS)

    async def lease(
        self,
        tenant: str | None,
        queue: str,
        worker: str,
        max_runs: int,
        wait: Duration,
        lease_for: Duration,
        hung_up: asyncio.Event,
    ) -> list[Leased]:
        if self._draining:
            raise Unavailable("this node is shutting down; ask another")
        cells = await self._cells.names_for(tenant)
        waiter = Waiter((queue, tenant), worker, max_runs, wait, lease_for, cells)
        for cell in cells:
            # While another one is free, the next poll serves this one too.
            if not wait or all(other.cell for other in self._waiters.in_lane(waiter.lane, cell)):
                self._outlets[cell].holding.wake()
        self._waiters.add(waiter)
        left = asyncio.create_task(hung_up.wait())
        either: list[asyncio.Future[object]] = [waiter.answer, left]  # type: ignore[list-item]
        timeout = wait / SECOND + _PATIENCE
        wanted = False
        try:
            await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            wanted = not hung_up.is_set()
        finally:
            left.cancel()
            self._send_away(waiter, wanted)
        handovers, now = waiter.answer.result() if wanted else ([], 0)
        return [_leased(handover, lease_for, now) for handover in handovers]

    async def heartbeat(self, tenant: str | None, tokens: Sequence[str]) -> list[HeartbeatState]:
        beats = [(tenant, token) if (token := read_token(text)) else None for text in tokens]
        stale: HeartbeatState = "stale"
        return await self._ask(tenant, beats, stale, lambda cell: self._beats[cell].submit)

    async def report(
        self, tenant: str | None, reports: Sequence[tuple[str, Result]]
    ) -> list[Receipt]:
        words = [
            Ended(token, result, tenant) if (token := read_token(text)) else None
            for text, result in reports
        ]
        stale: Receipt = "stale"
        return await self._ask(tenant, words, stale, lambda cell: self._reports[cell].submit)

    async def _ask(
        self,
        tenant: str | None,
        items: Sequence[T | None],
        stale: A,
        submit_to: Callable[[str], Callable[[str | None, Sequence[T]], Awaitable[list[A]]]],
    ) -> list[A]:
        """A token is stale only if every cell that might know it says so."""
        answers = [stale] * len(items)
        unknown = [(index, item) for index, item in enumerate(items) if item is not None]
        absence = None
        for cell in await self._cells.names_for(tenant):
            if not unknown:
                break
            try:
                said = await submit_to(cell)(tenant, [item for _, item in unknown])
            except Unavailable as error:
                absence = error
                continue
            for (index, _), answer in zip(unknown, said, strict=True):
                answers[index] = answer
            unknown = [pair for pair in unknown if answers[pair[0]] == stale]
        if unknown and absence:
            raise absence
        return answers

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


def _leased(handover: Handover, lease_for: Duration, now: Instant) -> Leased:
    deadline = handover.starts_at + handover.timeout
    return Leased(
        handover.tenant,
        handover.run_id,
        handover.job_id,
        handover.attempt,
        handover.scheduled_at,
        deadline,
        min(now + lease_for, deadline),
        handover.payload,
        stamped(handover.token, now),
    )
