"""Numbered migrations, from `schema/`. A node runs on its own schema and on any later one."""

from importlib.resources import files

import psycopg

from infra.postgres.connection import connect, unavailable
from infra.postgres.identity import give_name
from infra.settings import MAIN_CELL

_LOCK = 0x7469636B  # "tick"


def migrate(url: str, cell: str = MAIN_CELL) -> None:
    """Safe to repeat, and to run twice at once."""
    try:
        with connect(url) as connection, connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            connection.execute("CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)")
            applied = _applied(connection)
            for number, script in _scripts().items():
                if number > applied:
                    connection.execute(script)
                    connection.execute("INSERT INTO migrations VALUES (%s)", [number])
            give_name(connection, cell)
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise unavailable(error) from error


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
