"""Connections to one Postgres cluster.

psycopg_pool makes callers wait while it reconnects in the background, with a growing delay. Here
a caller connects itself, so it learns at once that Postgres is away, or that it is back.
"""

import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict

from domain.refusals import Unavailable

_WAIT_SECONDS = 10
# The URL's own parameters win.
_DEFAULTS = {
    "application_name": "tickwell",
    "connect_timeout": "2",
    # Of several hosts, the primary.
    "target_session_attrs": "read-write",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
}


def connect(url: str) -> psycopg.Connection:
    given = conninfo_to_dict(url)
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in given}
    conninfo = psycopg.conninfo.make_conninfo(url, **defaults)
    return psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)


def unavailable(error: psycopg.Error) -> Unavailable:
    return Unavailable(f"Postgres is unavailable: {str(error).partition(chr(10))[0]}")


class Pool:
    def __init__(self, url: str, size: int, set_up: Callable[[psycopg.Connection], None]) -> None:
        self._url = url
        self._set_up = set_up
        self._room = threading.Semaphore(size)
        self._idle: list[psycopg.Connection] = []

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection]:
        if not self._room.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("Postgres is unavailable: every connection is busy")
        connection = None
        try:
            connection = self._take_idle()
            if connection is None:
                connection = connect(self._url)
                self._set_up_or_close(connection)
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

    def _set_up_or_close(self, connection: psycopg.Connection) -> None:
        try:
            self._set_up(connection)
        except BaseException:
            connection.close()
            raise

    def _take_idle(self) -> psycopg.Connection | None:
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

    def _put_back(self, connection: psycopg.Connection) -> None:
        if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            self._idle.append(connection)
        else:
            connection.close()
