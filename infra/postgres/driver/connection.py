"""Opens connections that give up on a Postgres that has stopped answering.

psycopg has no public timeout for a statement on the client's side. So this module, and no other,
uses three names that psycopg does not document: `Connection.wait`, `PQGen` and `_WaitTimeout`.
"""

from typing import TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow

from domain.errors import StoreFailure, Unavailable
from domain.times import SECOND, Duration

T = TypeVar("T")

# A parameter in the URL overrides its default here.
_DEFAULTS = {
    "application_name": "tickwell",
    "connect_timeout": "2",
    # If the URL lists several hosts, this chooses the primary.
    "target_session_attrs": "read-write",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
}
# The client waits this long past the statement timeout, for the server's own error to arrive.
_GRACE: Duration = 2 * SECOND


class Connection(psycopg.Connection[TupleRow]):
    """A connection that closes itself if a statement gets no answer within `statement_timeout`.

    Neither TCP's timeouts nor Postgres's own detect a server that hangs on a live machine.
    """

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
    """Opens a connection in autocommit mode, with prepared statements switched off."""
    given = conninfo_to_dict(url)
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in given}
    conninfo = make_conninfo(url, **defaults)
    return Connection.connect(conninfo, autocommit=True, prepare_threshold=None)


def unavailable(error: psycopg.Error) -> Unavailable:
    """Converts a psycopg error into the error that commands raise when a store is unavailable."""
    return StoreFailure("Postgres is unavailable", str(error).partition("\n")[0])
