"""Finds, copies and deletes a tenant's events and working rows."""

from collections.abc import Callable, Collection
from typing import Self

from commands.moves.ports import StreamPage
from domain.times import SECOND, Duration
from infra.postgres.driver.connection import Connection
from infra.postgres.driver.sql import Sql, literals, uuids

_EVENTS_PER_SCAN = 20_000
# A page of the largest payloads is 256 MB, and copying it holds no lock that a node waits for.
_COPY_TIMEOUT: Duration = 90 * SECOND
# These are the working tables whose rows belong to a stream, each with the column that names it.
# A move copies them, and an erasure deletes them.
STREAM_TABLES = {
    "jobs": "stream",
    "job_cursors": "job",
    "open_runs": "id",
    "dead_letters": "id",
    "idempotency_keys": "stream",
    "throttles": "stream",
    "throttled_jobs": "job",
    "superseded_versions": "job",
    "calendars": "stream",
    "calendar_jobs": "job",
}


class TenantRows:
    """A tenant's rows in all of a cell's tables. Its methods pay no attention to the fence."""

    def __init__(
        self, sql: Sql, connection: Connection, set_timeout: Callable[[Duration | None], None]
    ) -> None:
        self._sql = sql
        self._connection = connection
        self._set_timeout = set_timeout

    def streams_after(self, tenant: str, after: str) -> StreamPage | None:
        ((last, count, streams),) = self._sql(
            """
            SELECT max(id), count(*), array_agg(DISTINCT id) FILTER (WHERE tenant = $1) FROM (
                SELECT originator_id::text COLLATE "C" AS id, tenant FROM events
                WHERE originator_id > $2::uuid ORDER BY originator_id LIMIT $3
            ) AS page
            """,
            tenant,
            after,
            _EVENTS_PER_SCAN,
        )
        return StreamPage(streams or [], count, last) if count else None

    def copy_streams(self, source: Self, streams: Collection[str]) -> None:
        for side in (source, self):
            side._set_timeout(_COPY_TIMEOUT)
            side._sql(f"SET LOCAL idle_in_transaction_session_timeout = {_COPY_TIMEOUT}")
        known = self._sql(
            """
            SELECT id::text, coalesce((
                SELECT max(originator_version) FROM events WHERE originator_id = id
            ), 0) FROM unnest($1::uuid[]) AS id
            """,
            uuids(streams),
        )
        ids, versions = (literals(column) for column in zip(*known, strict=True))
        new_events = """
        SELECT new.* FROM unnest(%s::uuid[], %s::integer[]) AS known (id, version), LATERAL (
            SELECT * FROM events WHERE originator_id = id AND originator_version > version OFFSET 0
        ) AS new
        """
        self._copy(source, "events", new_events, ids, versions)
        self._delete_working_rows(streams)
        for table, column in STREAM_TABLES.items():
            select = f"SELECT * FROM {table} WHERE {column} = ANY(%s::uuid[])"
            self._copy(source, table, select, ids)

    def copy_limiters(self, source: Self, tenant: str) -> None:
        for table, column in (("tenants", "name"), ("throttles", "tenant")):
            self._sql(f"DELETE FROM {table} WHERE {column} = $1", tenant)
            self._copy(source, table, f"SELECT * FROM {table} WHERE {column} = %s", tenant)

    def delete_streams(self, streams: Collection[str]) -> None:
        self._delete_working_rows(streams)
        self._sql("DELETE FROM set_aside_events WHERE stream = ANY($1::uuid[])", uuids(streams))
        self._sql("DELETE FROM events WHERE originator_id = ANY($1::uuid[])", uuids(streams))

    def delete_heads(self, tenant: str) -> None:
        self._sql("DELETE FROM heads WHERE tenant = $1", tenant)

    def delete_tenant(self, tenant: str) -> None:
        self._sql("DELETE FROM tenants WHERE name = $1", tenant)
        self._sql("DELETE FROM changed_streams WHERE tenant = $1", tenant)

    def _delete_working_rows(self, streams: Collection[str]) -> None:
        for table, column in STREAM_TABLES.items():
            self._sql(f"DELETE FROM {table} WHERE {column} = ANY($1::uuid[])", uuids(streams))

    def _copy(self, source: Self, table: str, select: str, *params: str) -> None:
        """Streams the result of `select` in the source cell into this cell's `table`."""
        with (
            source._connection.cursor().copy(
                f"COPY ({select}) TO STDOUT (FORMAT binary)", params
            ) as out,
            self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as into,
        ):
            for block in out:
                into.write(block)
