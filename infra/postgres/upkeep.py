"""Vacuums the working tables. Autovacuum looks once a minute, by when a pick is 50 times slower."""

import psycopg

from domain.times import MINUTE
from infra.postgres.connection import connect, unavailable
from infra.postgres.store import PostgresStore

# Dead rows that call for a vacuum: so many, and this part of the live ones.
_THRESHOLDS = {
    "heads": (2_000, 0.2),
    "outbox": (2_000, 0.2),
    "moves": (200, 0),
    "changed_streams": (40_000, 0.2),
    "recalls": (1_000, 0.2),
    "leases": (1_000, 0),
    "open_runs": (40_000, 0.2),
    "job_cursors": (40_000, 0.1),
    "events": (500_000, 0.05),
}


def vacuum(store: PostgresStore, url: str) -> None:
    with store.session() as session:
        counts = session.sql(
            """
            SELECT name, pg_stat_get_dead_tuples(name::regclass),
                pg_stat_get_live_tuples(name::regclass)
            FROM unnest($1::text[]) AS name
            """,
            list(_THRESHOLDS),
        )
    for table, dead, live in counts:
        rows, part = _THRESHOLDS[table]
        if dead > rows + part * live:
            _vacuum(url, table)


def _vacuum(url: str, table: str) -> None:
    try:
        # On a connection with no statement timeout. Truncating would lock the table.
        with connect(url) as connection:
            connection.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false, PARALLEL 0) {table}")
    except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise unavailable(error) from error


def tidy_heads(store: PostgresStore) -> None:
    with store.transaction() as session:
        session.heads.tidy(session.present().now - MINUTE)
