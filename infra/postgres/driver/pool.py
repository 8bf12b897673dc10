"""A pool of connections to one Postgres cluster.

psycopg_pool makes callers wait while it reconnects in the background, with a growing delay. Here a
caller opens the connection itself, so it learns at once that Postgres is unavailable, or is back.
"""

import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import psycopg

from domain.errors import Unavailable
from domain.times import Duration
from infra.postgres.driver.connection import Connection, connect, unavailable

T = TypeVar("T")

_WAIT_SECONDS = 10


class Pool(Generic[T]):
    """Lends up to `size` connections at a time, and opens each when it is first needed.

    `set_up` is called with each new connection. Its result is kept, and lent with that connection.
    """

    def __init__(
        self, url: str, size: int, set_up: Callable[[Connection], T], statement_timeout: Duration
    ) -> None:
        self._statement_timeout = statement_timeout
        self._url = url
        self._set_up = set_up
        self._capacity = threading.Semaphore(size)
        self._idle: list[tuple[Connection, T]] = []

    @contextmanager
    def connection(self) -> Iterator[tuple[Connection, T]]:
        """Lends a connection. Raises `Unavailable` if it fails, or if none comes free in time."""
        if not self._capacity.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("Postgres is unavailable: every connection is busy")
        lent = None
        try:
            lent = self._take_idle() or self._connect()
            yield lent
        except (
            psycopg.OperationalError,
            psycopg.errors.IdleInTransactionSessionTimeout,
            psycopg.errors.ReadOnlySqlTransaction,
        ) as error:
            if lent:
                lent[0].close()
            raise unavailable(error) from error
        finally:
            if lent:
                self._put_back(*lent)
            self._capacity.release()

    def close(self) -> None:
        while idle := self._take_idle():
            idle[0].close()

    def _connect(self) -> tuple[Connection, T]:
        connection = connect(self._url)
        connection.statement_timeout = self._statement_timeout
        try:
            return connection, self._set_up(connection)
        except BaseException:
            connection.close()
            raise

    def _take_idle(self) -> tuple[Connection, T] | None:
        while True:
            try:
                connection, companion = self._idle.pop()
            except IndexError:
                return None
            # The server sends nothing on an idle connection unless it is closing that connection.
            poll = select.poll()
            poll.register(connection.fileno(), select.POLLIN)
            if not poll.poll(0):
                return connection, companion
            connection.close()

    def _put_back(self, connection: Connection, companion: T) -> None:
        if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            connection.statement_timeout = self._statement_timeout
            self._idle.append((connection, companion))
        else:
            connection.close()
