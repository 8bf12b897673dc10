"""Removes the dead rows and surplus heads that would slow down claims.

Autovacuum looks at a table only once a minute, by when picking runs can be 50 times slower.
"""

import psycopg

from commands.transactions import chunks
from domain.times import MINUTE
from infra.postgres.driver.connection import connect, unavailable
from infra.postgres.store import PostgresStore

_LANES = 200
# A table is vacuumed once its dead rows exceed this number plus this fraction of its live rows.
_THRESHOLDS = {
    "heads": (2_000, 0.2),
    "outbox": (2_000, 0.2),
    "moves": (200, 0),
    "changed_streams": (40_000, 0.2),
    "recalls": (1_000, 0.2),
    "leases": (1_000, 0),
    "open_runs": (40_000, 0.2),
    "job_cursors": (40_000, 0.1),
    "calendars": (1_000, 0.2),
    "calendar_jobs": (40_000, 0.1),
    "events": (500_000, 0.05),
}


class Vacuum:
    """Vacuums each table that has too many dead rows.

    An old snapshot keeps dead rows from being removed. So after a vacuum that left some, the table
    is not vacuumed again until they have doubled.
    """

    def __init__(self, store: PostgresStore, url: str) -> None:
        self._store = store
        self._url = url
        self._left_dead = dict.fromkeys(_THRESHOLDS, 0)

    def run(self) -> None:
        for table, dead, live in self._counts(list(_THRESHOLDS)):
            rows, fraction = _THRESHOLDS[table]
            left = self._left_dead[table] = min(self._left_dead[table], dead)
            if dead > rows + fraction * live + 2 * left:
                _vacuum(self._url, table)
                ((_, self._left_dead[table], _),) = self._counts([table])

    def _counts(self, tables: list[str]) -> list[tuple[str, int, int]]:
        """Returns each table's name, and its numbers of dead and of live rows."""
        with self._store.session() as session:
            return session.sql(
                """
                SELECT name, pg_stat_get_dead_tuples(name::regclass),
                    pg_stat_get_live_tuples(name::regclass)
                FROM unnest($1::text[]) AS name
                """,
                tables,
            )


def _vacuum(url: str, table: str) -> None:
    try:
        # A new connection has no statement timeout. Truncating is off, as it would lock the table.
        with connect(url) as connection:
            connection.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false, PARALLEL 0) {table}")
    except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise unavailable(error) from error


def compact_heads(store: PostgresStore) -> None:
    """Merges the heads that pile up in unserved lanes, as when a queue has no worker."""
    with store.transaction() as session:
        lanes = session.heads.unserved(session.present().now - MINUTE)
    for chunk in chunks(lanes, _LANES):
        with store.transaction() as session:
            session.heads.rotate(dict(chunk))
