"""Numbered migrations, from `schema/`. A node runs on its own schema and on any later one."""

import logging
import time
from importlib.resources import files
from itertools import count

import psycopg

from infra.postgres.admin.identity import give_name
from infra.postgres.driver.connection import connect, unavailable
from infra.settings import MAIN_CELL

_LOCK = 0x7469636B  # "tick"
# While a migration waits for a table, every node waits behind it. So it gives up soon, also sooner
# than Postgres would end a node's transaction for a deadlock, and begins again.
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
    """Safe to repeat, to run twice at once, and to run while nodes work."""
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
        give_name(connection, cell)


def schema_fault(connection: psycopg.Connection) -> str | None:
    """Why this release cannot work on the database, if it cannot."""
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
