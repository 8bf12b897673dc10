"""Runs a batcher's batches on a cell's threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from psycopg.errors import LockNotAvailable

from commands.fairness.batcher import Batcher, Contended
from commands.ports import Store
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore
from infra.routing.store_threads import StoreThreads

T = TypeVar("T")
R = TypeVar("R")


def batcher_on(
    threads: StoreThreads, command: Callable[[Store, list[T]], list[R]], gather_seconds: float = 0
) -> Batcher[T, R]:
    """Returns a batcher for the command. A batch that tenants share waits briefly for locks."""

    def with_lock_timeout(store: PostgresStore, items: list[T]) -> list[R]:
        return command(cast(Store, _LockTimeoutStore(store)), items)

    return Batcher(threads.bind(command), gather_seconds, threads.bind(with_lock_timeout))


class _LockTimeoutStore:
    """A store whose transactions raise Contended after waiting 100 ms for a lock."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    @contextmanager
    def transaction(self) -> Iterator[PostgresSession]:
        with self._store.transaction() as session:
            session.sql("SELECT set_config('lock_timeout', '100ms', true)")
            try:
                yield session
            except LockNotAvailable:
                raise Contended("the request waited for a lock; try again") from None
