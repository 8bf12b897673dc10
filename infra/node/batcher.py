"""Joins concurrent requests into one transaction, which costs little more than one of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from commands.fair_queue import FairQueue
from domain.refusals import Unavailable

T = TypeVar("T")
R = TypeVar("R")

_MOST_ITEMS = 1000
# A batch that takes longer than this, as on a lock, no longer keeps the next from starting.
_PATIENCE_SECONDS = 0.25


class _Request(NamedTuple, Generic[T, R]):
    tenant: str | None
    items: Sequence[T]
    answer: "asyncio.Future[list[R]]"


class Batcher(Generic[T, R]):
    def __init__(self, work: Callable[[list[T]], Awaitable[list[R]]], gather: float = 0) -> None:
        """While requests come from many callers, a small batch is followed by `gather` seconds'
        pause, in which a larger one builds up.
        """
        self._gather = gather
        self._last_tenant: str | None = None
        self._work = work
        self._waiting: FairQueue[_Request[T, R]] = FairQueue()
        self._pump: asyncio.Task[None] | None = None
        self._batches: set[asyncio.Task[None]] = set()

    async def submit(self, tenant: str | None, items: Sequence[T]) -> list[R]:
        request = _Request[T, R](tenant, items, asyncio.get_running_loop().create_future())
        self._waiting.put(tenant, request)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._run())
        return await request.answer

    async def _run(self) -> None:
        while self._waiting:
            requests, size = [], 0
            while self._waiting and size < _MOST_ITEMS:
                requests.append(self._waiting.take())
                size += len(requests[-1].items)
            batch = asyncio.create_task(self._answer(requests))
            self._batches.add(batch)
            batch.add_done_callback(self._batches.discard)
            patience = _PATIENCE_SECONDS if len(self._batches) == 1 else None
            await asyncio.wait(self._batches, timeout=patience, return_when="FIRST_COMPLETED")
            has_many_callers = len(requests) > 1 or requests[0].tenant != self._last_tenant
            self._last_tenant = requests[-1].tenant
            if self._gather and has_many_callers and size < _MOST_ITEMS // 2:
                await asyncio.sleep(self._gather)

    async def _answer(self, requests: list[_Request[T, R]]) -> None:
        try:
            results = iter(await self._work([item for each in requests for item in each.items]))
        except Exception as error:
            for request in requests:
                if len(requests) > 1 and not isinstance(error, Unavailable):
                    # One request's fault must not fail the others.
                    await self._answer([request])
                elif not request.answer.done():
                    request.answer.set_exception(error)
            return
        for request in requests:
            own = [next(results) for _ in request.items]
            if not request.answer.done():
                request.answer.set_result(own)
