"""The tables `outbox` and `set_aside_events`, as a move reads and adds to them."""

from collections.abc import Sequence

from commands.moves.ports import UnrelayedEvents
from domain.times import Instant
from infra.postgres.driver.sql import Sql, literals, uuids

_IN_OUTBOX = (
    "SELECT recorded_at, stream, version"
    " FROM outbox, unnest(ids, versions) AS named (stream, version) WHERE id = ANY($2::bigint[])"
)
_SET_ASIDE = "SELECT 0::bigint AS recorded_at, stream, version FROM set_aside_events"


class Unrelayed:
    """Finds a tenant's events that history still lacks, and queues such events for the relay."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def outbox_ids(self, until: Instant) -> list[int]:
        return [id for (id,) in self._sql("SELECT id FROM outbox WHERE recorded_at <= $1", until)]

    def in_outbox(self, tenant: str, ids: Sequence[int]) -> UnrelayedEvents | None:
        return self._of_tenant(tenant, _IN_OUTBOX, ids)

    def set_aside(self, tenant: str) -> UnrelayedEvents | None:
        return self._of_tenant(tenant, _SET_ASIDE)

    def add_to_outbox(self, events: UnrelayedEvents) -> None:
        self._sql(
            "INSERT INTO outbox (size, recorded_at, ids, versions)"
            " VALUES ($1, $2, $3::uuid[], $4::int[])",
            len(events.streams),
            events.recorded_at,
            uuids(events.streams),
            literals(events.versions),
        )

    def _of_tenant(self, tenant: str, select: str, *parameters: object) -> UnrelayedEvents | None:
        """Returns the tenant's events among those that `select` names, or None if it has none."""
        ((recorded_at, streams, versions),) = self._sql(
            f"""
            SELECT min(recorded_at), array_agg(stream::text), array_agg(version)
            FROM ({select}) AS unrelayed WHERE $1 = (
                SELECT tenant FROM events
                WHERE originator_id = stream AND originator_version = version
            )
            """,
            tenant,
            *parameters,
        )
        return UnrelayedEvents(recorded_at, streams, versions) if streams else None
