"""Finding, copying and deleting a tenant's rows, a page of streams at a time."""

from collections.abc import Collection, Iterator

from domain.ids import FIRST_ID
from domain.times import SECOND
from infra.postgres.driver.sql import literals, uuids
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore

PAGE = 1000

_SCANNED_AT_ONCE = 20_000
_TO_COPY_A_PAGE = 90 * SECOND
# Each working table, and its column that names a stream.
_TABLES = {
    "jobs": "stream",
    "job_cursors": "job",
    "open_runs": "id",
    "dead_letters": "id",
    "idempotency_keys": "stream",
    "throttles": "stream",
    "throttled_jobs": "job",
}


def walk(store: PostgresStore, tenant: str) -> Iterator[tuple[list[str], int]]:
    """The tenant's streams, and how many of the cell's events were read to find them.

    An index by tenant would spare this scan, at a cost to every append.
    """
    after = FIRST_ID
    while True:
        with store.session() as session:
            ((last, count, streams),) = session.sql(
                """
                SELECT max(id), count(*), array_agg(DISTINCT id) FILTER (WHERE tenant = $1) FROM (
                    SELECT originator_id::text COLLATE "C" AS id, tenant FROM events
                    WHERE originator_id > $2::uuid ORDER BY originator_id LIMIT $3
                ) AS page
                """,
                tenant,
                after,
                _SCANNED_AT_ONCE,
            )
        if not count:
            return
        yield streams or [], count
        after = last


def copy(source: PostgresSession, target: PostgresSession, streams: Collection[str]) -> None:
    """Bring those streams up to date in the target. It is safe to repeat."""
    for session in (source, target):
        # A page of the largest payloads is 256 MB, and this holds no lock that a node waits for.
        session.set_statement_timeout(_TO_COPY_A_PAGE)
        session.sql(f"SET LOCAL idle_in_transaction_session_timeout = {_TO_COPY_A_PAGE}")
    known = target.sql(
        """
        SELECT id::text, coalesce((
            SELECT max(originator_version) FROM events WHERE originator_id = id
        ), 0) FROM unnest($1::uuid[]) AS id
        """,
        uuids(streams),
    )
    ids, versions = (literals(column) for column in zip(*known, strict=True))
    _pipe(
        source,
        target,
        "events",
        """
        SELECT new.* FROM unnest(%s::uuid[], %s::integer[]) AS known (id, version), LATERAL (
            SELECT * FROM events WHERE originator_id = id AND originator_version > version OFFSET 0
        ) AS new
        """,
        ids,
        versions,
    )
    _delete_working_rows(target, streams)
    for table, column in _TABLES.items():
        _pipe(source, target, table, f"SELECT * FROM {table} WHERE {column} = ANY(%s::uuid[])", ids)


def copy_limiters(source: PostgresSession, target: PostgresSession, tenant: str) -> None:
    """The rows of the tenant and its throttles, whose records of starts change with no event."""
    target.sql("DELETE FROM tenants WHERE name = $1", tenant)
    _pipe(source, target, "tenants", "SELECT * FROM tenants WHERE name = %s", tenant)
    target.sql("DELETE FROM throttles WHERE tenant = $1", tenant)
    _pipe(source, target, "throttles", "SELECT * FROM throttles WHERE tenant = %s", tenant)


def delete(session: PostgresSession, streams: Collection[str]) -> None:
    _delete_working_rows(session, streams)
    session.sql("DELETE FROM set_aside_events WHERE stream = ANY($1::uuid[])", uuids(streams))
    session.sql("DELETE FROM events WHERE originator_id = ANY($1::uuid[])", uuids(streams))


def _delete_working_rows(session: PostgresSession, streams: Collection[str]) -> None:
    for table, column in _TABLES.items():
        session.sql(f"DELETE FROM {table} WHERE {column} = ANY($1::uuid[])", uuids(streams))


def _pipe(
    source: PostgresSession, target: PostgresSession, table: str, select: str, *params: str
) -> None:
    with (
        source.connection.cursor().copy(
            f"COPY ({select}) TO STDOUT (FORMAT binary)", params
        ) as out,
        target.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as into,
    ):
        for block in out:
            into.write(block)
