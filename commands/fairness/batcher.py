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
# The next batch starts once the current one has ended or has taken this long, as on a lock.
_SLOW_BATCH_SECONDS = 0.1


class Contended(Unavailable):
    """A transaction that tenants share gave up waiting for a lock, and was undone."""


@dataclass(eq=False, slots=True)
class _Request(Generic[T, R]):
    tenant: str | None
    items: Sequence[T]
    size: int
    subjects: Set[Hashable]
    results: "asyncio.Future[list[R]]"


class Batcher(Generic[T, R]):
    """Queues each tenant's requests, and runs them in batches that are filled round-robin."""

    def __init__(
        self,
        work: Callable[[list[T]], Awaitable[list[R]]],
        gather_seconds: float = 0,
        shared_work: Callable[[list[T]], Awaitable[list[R]]] | None = None,
    ) -> None:
        """`work` takes a batch's items and returns one result for each.

        `shared_work` replaces it for a batch of several tenants, and may raise Contended. While
        requests come from many callers, a small batch is followed by a pause of `gather_seconds`,
        in which a larger one builds up.
        """
        self._gather_seconds = gather_seconds
        self._last_tenant: str | None = None
        self._work, self._shared_work = work, shared_work or work
        self._waiting: FairQueue[str | None, _Request[T, R]] = FairQueue()
        self._in_a_batch: set[str | None] = set()
        self._starter: asyncio.Task[None] | None = None
        self._batches: set[asyncio.Task[None]] = set()

    async def submit(
        self,
        tenant: str | None,
        items: Sequence[T],
        size: int = 0,
        subjects: Set[Hashable] = frozenset(),
    ) -> list[R]:
        """Returns a result for each item, once a batch has run them.

        `size` is in bytes. Requests with a subject in common, such as a job, go in different
        batches.
        """
        results: asyncio.Future[list[R]] = asyncio.get_running_loop().create_future()
        self._waiting.put(tenant, _Request(tenant, items, size, subjects, results))
        self._wake()
        return await results

    def _wake(self) -> None:
        if self._waiting and (self._starter is None or self._starter.done()):
            self._starter = asyncio.create_task(self._start_batches())

    async def _start_batches(self) -> None:
        while len(self._batches) < _MAX_BATCHES and (requests := self._next_batch()):
            batch = asyncio.create_task(self._run_batch(requests))
            self._batches.add(batch)
            batch.add_done_callback(self._on_batch_done)
            await asyncio.wait([batch], timeout=_SLOW_BATCH_SECONDS)
            has_many_callers = len(requests) > 1 or requests[0].tenant != self._last_tenant
            self._last_tenant = requests[-1].tenant
            is_small = sum(len(request.items) for request in requests) < _MAX_ITEMS // 2
            if self._gather_seconds and has_many_callers and is_small:
                await asyncio.sleep(self._gather_seconds)

    def _on_batch_done(self, batch: "asyncio.Task[None]") -> None:
        self._batches.discard(batch)
        if not batch.cancelled():
            self._wake()

    def _next_batch(self) -> list[_Request[T, R]]:
        """Takes requests from the tenants' queues round-robin, until the batch is full."""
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

    async def _run_batch(self, requests: list[_Request[T, R]]) -> None:
        tenants = list(dict.fromkeys(request.tenant for request in requests))
        try:
            await self._run_together(
                requests, self._shared_work if len(tenants) > 1 else self._work
            )
        except Exception as error:
            is_outage = isinstance(error, Unavailable) and not isinstance(error, Contended)
            if len(tenants) > 1 and not is_outage:
                # Splitting the batch in halves isolates the tenant that fails or waits for a lock.
                half = set(tenants[::2])
                await asyncio.gather(
                    self._run_batch([request for request in requests if request.tenant in half]),
                    self._run_batch(
                        [request for request in requests if request.tenant not in half]
                    ),
                )
                return
            if is_outage or len(requests) == 1:
                _fail(requests, error)
            else:
                await self._run_singly(requests)
        self._in_a_batch.difference_update(tenants)
        self._wake()

    async def _run_singly(self, requests: list[_Request[T, R]]) -> None:
        """Runs each request alone, so that one request's error does not fail the others."""
        for request in requests:
            try:
                await self._run_together([request], self._work)
            except Exception as error:
                _fail([request], error)

    async def _run_together(
        self, requests: list[_Request[T, R]], work: Callable[[list[T]], Awaitable[list[R]]]
    ) -> None:
        remaining = iter(await work([item for each in requests for item in each.items]))
        for request in requests:
            own = [next(remaining) for _ in request.items]
            if not request.results.done():
                request.results.set_result(own)


def _fail(requests: list[_Request[T, R]], error: Exception) -> None:
    for request in requests:
        if not request.results.done():
            request.results.set_exception(error)
