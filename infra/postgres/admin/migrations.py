"""Applies the numbered migrations in `schema/`. A node runs on its own schema or any later one."""

import logging
import time
from importlib.resources import files
from itertools import count

import psycopg

from domain.names import MAIN_CELL
from domain.times import Duration
from infra.postgres.admin.identity import set_name
from infra.postgres.driver.connection import connect, unavailable

# The advisory lock that lets one migration run at a time. The number spells "tick".
_LOCK = 0x7469636B
# While a migration waits for a table's lock, every node waits behind it. So the migration gives up
# and tries again, sooner than Postgres would end a node's transaction to break a deadlock.
_LOCK_TIMEOUT = "500ms"
_RETRY_SECONDS = 1
_TRIES_PER_WARNING = 10

# New tables go to the first schema of the search path. If that schema was made after our tables,
# a second, empty set of tables there would hide the data.
_STAY_IN_SCHEMA = """
SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class
WHERE oid = to_regclass('this_cell') AND pg_has_role(relowner, 'USAGE')
"""

_log = logging.getLogger(__name__)


def migrate(url: str, cell: str = MAIN_CELL) -> None:
    """Brings the schema up to date. It is safe to repeat, and to run while nodes work."""
    try:
        with connect(url) as connection:
            for tries in count(1):
                try:
                    return _apply(connection, cell)
                except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                    if tries % _TRIES_PER_WARNING == 0:
                        _log.warning("waiting for a long transaction or a backup in cell %s", cell)
                    time.sleep(_RETRY_SECONDS)
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise unavailable(error) from error


def store_history_retention(url: str, history: Duration) -> None:
    """Stores in a cell how long history is kept, and with it the superseded versions of jobs."""
    try:
        with connect(url) as connection:
            connection.execute("UPDATE this_cell SET history = %s", [history])
    except psycopg.OperationalError as error:
        raise unavailable(error) from error


def _apply(connection: psycopg.Connection, cell: str) -> None:
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        connection.execute(f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'")
        connection.execute(_STAY_IN_SCHEMA)
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)")
        applied = _applied(connection)
        for number, script in _scripts().items():
            if number > applied:
                connection.execute(script)
                connection.execute("INSERT INTO migrations VALUES (%s)", [number])
        set_name(connection, cell)


def schema_error(connection: psycopg.Connection) -> str | None:
    """Returns an error message if the schema is too old for this release, and otherwise None."""
    applied, needed = _applied(connection), max(_scripts())
    if applied >= needed:
        return None
    return (
        f"the Postgres schema is at version {applied} and this release needs {needed}:"
        " run `tickwell migrate`"
    )


def _applied(connection: psycopg.Connection) -> int:
    try:
        row = connection.execute("SELECT coalesce(max(number), 0) FROM migrations").fetchone()
    except psycopg.errors.UndefinedTable:
        return 0
    return int(row[0]) if row else 0


def _scripts() -> dict[int, bytes]:
    scripts = files("infra.postgres").joinpath("schema").iterdir()
    return dict(sorted((int(script.name[:3]), script.read_bytes()) for script in scripts))
