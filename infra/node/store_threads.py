"""Lets an event loop call the write side, which blocks."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from infra.postgres.store import PostgresStore
from infra.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


class StoreThreads:
    """A few threads with a connection each. Work that must not wait for other work has its own."""

    def __init__(self, settings: Settings, cell: str, count: int) -> None:
        url = settings.cells[cell]
        self._store = PostgresStore(url, cell=cell, lease=settings.lease, connections=count)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="postgres")

    def call(
        self, work: Callable[Concatenate[PostgresStore, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._threads, partial(work, self._store, *args, **kwargs))

    def bind(
        self, work: Callable[Concatenate[PostgresStore, P], T]
    ) -> Callable[P, "asyncio.Future[T]"]:
        return lambda *args, **kwargs: self.call(work, *args, **kwargs)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._store.close()


async def why_all_are_away(cells: Iterable[StoreThreads]) -> str | None:
    """None while any cell is there, since a node can then work."""
    asked = [cell.call(PostgresStore.now) for cell in cells]
    answers = await asyncio.gather(*asked, return_exceptions=True)
    return None if any(isinstance(answer, int) for answer in answers) else str(answers[0])
