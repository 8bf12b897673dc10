"""Batches on a cell's threads. One that tenants share does not wait long for a lock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from psycopg.errors import LockNotAvailable

from commands.ports import Store
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore
from infra.routing.batcher import Batcher, Contended
from infra.routing.store_threads import StoreThreads

T = TypeVar("T")
R = TypeVar("R")


def batcher_on(
    threads: StoreThreads, command: Callable[[Store, list[T]], list[R]], gather: float = 0
) -> Batcher[T, R]:
    def impatiently(store: PostgresStore, items: list[T]) -> list[R]:
        return command(cast(Store, _ImpatientStore(store)), items)

    return Batcher(threads.bind(command), gather, threads.bind(impatiently))


class _ImpatientStore:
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
