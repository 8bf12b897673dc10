"""Joins concurrent requests into one transaction, which costs little more than one of them.

A tenant is in one batch at a time, so its slow work holds up only its own requests.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence, Set
from dataclasses import dataclass
from typing import Generic, TypeVar

from commands.fairness.fair_queue import FairQueue
from domain.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")

_MAX_ITEMS = 1000
_MAX_BYTES = 2 << 20
_MAX_BATCHES = 3
# A batch that takes longer than this, as on a lock, no longer keeps the next from starting.
_PATIENCE_SECONDS = 0.1


class Contended(Unavailable):
    """A transaction that tenants share gave up waiting for a lock, and was undone."""


@dataclass(eq=False, slots=True)
class _Request(Generic[T, R]):
    tenant: str | None
    items: Sequence[T]
    size: int
    subjects: Set[Hashable]
    answer: "asyncio.Future[list[R]]"


class Batcher(Generic[T, R]):
    def __init__(
        self,
        work: Callable[[list[T]], Awaitable[list[R]]],
        gather: float = 0,
        shared_work: Callable[[list[T]], Awaitable[list[R]]] | None = None,
    ) -> None:
        """While requests come from many callers, a small batch is followed by `gather` seconds'
        pause, in which a larger one builds up.

        `shared_work` does a batch of several tenants, and may raise Contended.
        """
        self._gather = gather
        self._last_tenant: str | None = None
        self._work, self._shared_work = work, shared_work or work
        self._waiting: FairQueue[str | None, _Request[T, R]] = FairQueue()
        self._in_a_batch: set[str | None] = set()
        self._pump: asyncio.Task[None] | None = None
        self._batches: set[asyncio.Task[None]] = set()

    async def submit(
        self,
        tenant: str | None,
        items: Sequence[T],
        size: int = 0,
        subjects: Set[Hashable] = frozenset(),
    ) -> list[R]:
        """`size` is in bytes. Requests with a subject in common go in different batches."""
        answer: asyncio.Future[list[R]] = asyncio.get_running_loop().create_future()
        self._waiting.put(tenant, _Request(tenant, items, size, subjects, answer))
        self._wake()
        return await answer

    def _wake(self) -> None:
        if self._waiting and (self._pump is None or self._pump.done()):
            self._pump = asyncio.create_task(self._run())

    async def _run(self) -> None:
        while len(self._batches) < _MAX_BATCHES and (requests := self._take()):
            batch = asyncio.create_task(self._answer(requests))
            self._batches.add(batch)
            batch.add_done_callback(self._on_batch_done)
            await asyncio.wait([batch], timeout=_PATIENCE_SECONDS)
            has_many_callers = len(requests) > 1 or requests[0].tenant != self._last_tenant
            self._last_tenant = requests[-1].tenant
            is_small = sum(len(request.items) for request in requests) < _MAX_ITEMS // 2
            if self._gather and has_many_callers and is_small:
                await asyncio.sleep(self._gather)

    def _on_batch_done(self, batch: "asyncio.Task[None]") -> None:
        self._batches.discard(batch)
        if not batch.cancelled():
            self._wake()

    def _take(self) -> list[_Request[T, R]]:
        """The next batch: a request of each tenant in turn, until it is full."""
        requests: list[_Request[T, R]] = []
        subjects: set[Hashable] = set()
        count = size = 0
        for tenant, request in self._waiting.candidates():
            if tenant in self._in_a_batch or not subjects.isdisjoint(request.subjects):
                continue
            self._waiting.accept(tenant, request)
            requests.append(request)
            subjects |= request.subjects
            count, size = count + len(request.items), size + request.size
            if count >= _MAX_ITEMS or size >= _MAX_BYTES:
                break
        self._in_a_batch.update(request.tenant for request in requests)
        return requests

    async def _answer(self, requests: list[_Request[T, R]]) -> None:
        tenants = list(dict.fromkeys(request.tenant for request in requests))
        try:
            await self._do(requests, self._shared_work if len(tenants) > 1 else self._work)
        except Exception as error:
            is_outage = isinstance(error, Unavailable) and not isinstance(error, Contended)
            if len(tenants) > 1 and not is_outage:
                # Halving finds the tenant that is at fault, or that waits for a lock.
                half = set(tenants[::2])
                await asyncio.gather(
                    self._answer([request for request in requests if request.tenant in half]),
                    self._answer([request for request in requests if request.tenant not in half]),
                )
                return
            if is_outage or len(requests) == 1:
                _fail(requests, error)
            else:
                await self._do_singly(requests)
        self._in_a_batch.difference_update(tenants)
        self._wake()

    async def _do_singly(self, requests: list[_Request[T, R]]) -> None:
        """One request's fault must not fail the others."""
        for request in requests:
            try:
                await self._do([request], self._work)
            except Exception as error:
                _fail([request], error)

    async def _do(
        self, requests: list[_Request[T, R]], work: Callable[[list[T]], Awaitable[list[R]]]
    ) -> None:
        results = iter(await work([item for each in requests for item in each.items]))
        for request in requests:
            own = [next(results) for _ in request.items]
            if not request.answer.done():
                request.answer.set_result(own)


def _fail(requests: list[_Request[T, R]], error: Exception) -> None:
    for request in requests:
        if not request.answer.done():
            request.answer.set_exception(error)
