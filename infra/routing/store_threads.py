"""Lets an event loop call the write side, which blocks."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from domain.errors import StoreFailure, Unavailable
from infra.postgres.store import PostgresStore
from infra.settings import Settings

log = logging.getLogger(__name__)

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
    """None while any cell is there, since a node can then work. Anyone may read the reason."""
    asked = [cell.call(PostgresStore.now) for cell in cells]
    answers = await asyncio.gather(*asked, return_exceptions=True)
    if any(isinstance(answer, int) for answer in answers):
        return None
    error = answers[0]
    if not isinstance(error, Unavailable):
        log.error("Postgres cannot tell the time: %r", error)
        return "Postgres answers with an error; the node's log has the cause"
    return error.summary if isinstance(error, StoreFailure) else str(error)
