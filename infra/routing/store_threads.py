"""Lets an event loop run the write side's blocking functions."""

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
    """A few threads for one cell, each with a connection.

    Work that must not wait behind other work gets an instance of its own.
    """

    def __init__(self, settings: Settings, cell: str, count: int) -> None:
        url = settings.cells[cell]
        self._store = PostgresStore(url, cell=cell, lease=settings.lease, connections=count)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="postgres")

    def call(
        self, work: Callable[Concatenate[PostgresStore, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Runs `work` on one of the threads, with the cell's store as its first argument."""
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._threads, partial(work, self._store, *args, **kwargs))

    def bind(
        self, work: Callable[Concatenate[PostgresStore, P], T]
    ) -> Callable[P, "asyncio.Future[T]"]:
        """Returns an asynchronous version of `work` that needs no store argument."""
        return lambda *args, **kwargs: self.call(work, *args, **kwargs)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._store.close()


async def why_all_are_unavailable(cells: Iterable[StoreThreads]) -> str | None:
    """Returns None if any cell answers, and otherwise a reason that is safe to show to anyone."""
    asked = [cell.call(PostgresStore.now) for cell in cells]
    answers = await asyncio.gather(*asked, return_exceptions=True)
    if any(isinstance(answer, int) for answer in answers):
        return None
    error = answers[0]
    if not isinstance(error, Unavailable):
        log.error("Postgres cannot tell the time: %r", error)
        return "Postgres answers with an error; the node's log has the cause"
    return error.summary if isinstance(error, StoreFailure) else str(error)
