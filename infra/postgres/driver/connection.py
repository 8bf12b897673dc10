"""A connection that gives up on a Postgres that has fallen silent."""

from typing import TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow

from domain.errors import StoreFailure, Unavailable
from domain.times import SECOND, Duration

T = TypeVar("T")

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
# For Postgres to say that a statement has timed out.
_GRACE: Duration = 2 * SECOND


class Connection(psycopg.Connection[TupleRow]):
    """TCP's timeouts miss a server that hangs on a live machine, and so do the server's own."""

    statement_timeout: Duration | None = None

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if timeout is None and self.statement_timeout is not None:
            timeout = (self.statement_timeout + _GRACE) / SECOND
        try:
            return super().wait(gen, interval, timeout)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"no answer within {timeout:g} s") from None


def connect(url: str) -> Connection:
    given = conninfo_to_dict(url)
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in given}
    conninfo = make_conninfo(url, **defaults)
    return Connection.connect(conninfo, autocommit=True, prepare_threshold=None)


def unavailable(error: psycopg.Error) -> Unavailable:
    return StoreFailure("Postgres is unavailable", str(error).partition("\n")[0])
