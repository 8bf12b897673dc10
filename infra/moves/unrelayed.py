"""Hands a tenant's events that history still lacks to the relay of another cell."""

from collections.abc import Callable

from commands.transactions import chunks
from domain.times import Instant
from infra.postgres.store import PostgresStore

# Each row keeps its time, so that the other cell prunes nothing that has ended since.
_IN_THE_OUTBOX = (
    "SELECT recorded_at, stream, version"
    " FROM outbox, unnest(ids, versions) AS named (stream, version) WHERE id = ANY($2::bigint[])"
)
# The other cell's relay sets these aside in its turn, and so keeps them.
_SET_ASIDE = "SELECT 0::bigint AS recorded_at, stream, version FROM set_aside_events"


def pass_on(
    source: PostgresStore,
    tenant: str,
    target: PostgresStore,
    until: Instant,
    after_each_page: Callable[[], None] = lambda: None,
) -> None:
    """Those set aside, and those in outbox rows up to `until`."""
    with source.session() as session:
        waiting = [
            id for (id,) in session.sql("SELECT id FROM outbox WHERE recorded_at <= $1", until)
        ]
    for page in chunks(waiting, 50):
        _copy(source, tenant, target, _IN_THE_OUTBOX, page)
        after_each_page()
    # Last, since a relay sets an event aside before it deletes the outbox row.
    _copy(source, tenant, target, _SET_ASIDE)


def _copy(
    source: PostgresStore, tenant: str, target: PostgresStore, events: str, *parameters: object
) -> None:
    with source.session() as session:
        ((size, *row),) = session.sql(
            f"""
            SELECT count(*), min(recorded_at), array_agg(stream)::text, array_agg(version)::text
            FROM ({events}) AS lacking WHERE $1 = (
                SELECT tenant FROM events
                WHERE originator_id = stream AND originator_version = version
            )
            """,
            tenant,
            *parameters,
        )
    if size:
        with target.session() as session:
            session.sql(
                "INSERT INTO outbox (size, recorded_at, ids, versions)"
                " VALUES ($1, $2, $3::uuid[], $4::int[])",
                size,
                *row,
            )
