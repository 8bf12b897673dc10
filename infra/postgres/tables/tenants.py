"""The table `tenants`."""

from collections.abc import Collection, Sequence

from commands.dispatch.lanes.names import CHANGE_LANE
from domain.tenant import LimitsSet, Tenant, TenantEvent
from infra.postgres.driver.sql import Sql, blobs, texts
from infra.postgres.mapper import decode_tenant, encode
from infra.postgres.tables.heads import Heads


class Tenants:
    """Implements the port `Tenants`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def read(self, names: Collection[str]) -> dict[str, Tenant]:
        if not names:
            return {}
        rows = self._sql("SELECT name, state FROM tenants WHERE name = ANY($1)", texts(names))
        return {name: decode_tenant(state) for name, state in rows}

    def lock(self, name: str) -> None:
        self._sql("SELECT FROM tenants WHERE name = $1 FOR UPDATE", name)

    def store(self, events: Sequence[TenantEvent]) -> None:
        """Writes each tenant's latest state, and announces a change of limits with a head."""
        tenants = {event.tenant.name: event.tenant for event in events}
        # A changed rate applies at once: any wait that the former rate imposed is dropped.
        self._sql(
            """
            INSERT INTO tenants (name, state) SELECT * FROM unnest($1, $2)
            ON CONFLICT (name) DO UPDATE
            SET state = excluded.state, next_start_at = least(tenants.next_start_at, now_ms())
            """,
            texts(tenants),
            blobs([encode(tenant) for tenant in tenants.values()]),
        )
        changed = [event.tenant.name for event in events if isinstance(event, LimitsSet)]
        Heads(self._sql).add((CHANGE_LANE, name, 0) for name in changed)
