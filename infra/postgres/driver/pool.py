"""Connections to one Postgres cluster.

psycopg_pool makes callers wait while it reconnects in the background, with a growing delay. Here
a caller connects itself, so it learns at once that Postgres is away, or that it is back.
"""

import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg

from domain.errors import Unavailable
from domain.times import Duration
from infra.postgres.driver.connection import Connection, connect, unavailable

_WAIT_SECONDS = 10


class Pool:
    def __init__(
        self, url: str, size: int, set_up: Callable[[Connection], None], statement_timeout: Duration
    ) -> None:
        self._statement_timeout = statement_timeout
        self._url = url
        self._set_up = set_up
        self._room = threading.Semaphore(size)
        self._idle: list[Connection] = []

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if not self._room.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("Postgres is unavailable: every connection is busy")
        connection = None
        try:
            connection = self._take_idle()
            if connection is None:
                connection = self._connect()
            yield connection
        except (
            psycopg.OperationalError,
            psycopg.errors.IdleInTransactionSessionTimeout,
            psycopg.errors.ReadOnlySqlTransaction,
        ) as error:
            if connection:
                connection.close()
            raise unavailable(error) from error
        finally:
            if connection:
                self._put_back(connection)
            self._room.release()

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _connect(self) -> Connection:
        connection = connect(self._url)
        connection.statement_timeout = self._statement_timeout
        try:
            self._set_up(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _take_idle(self) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            # A server says nothing to an idle connection, except goodbye.
            poll = select.poll()
            poll.register(connection.pgconn.socket, select.POLLIN)
            if not poll.poll(0):
                return connection
            connection.close()

    def _put_back(self, connection: Connection) -> None:
        if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            connection.statement_timeout = self._statement_timeout
            self._idle.append(connection)
        else:
            connection.close()
