"""The table `tenants`."""

from collections.abc import Collection, Mapping, Sequence

from domain.tenant import Tenant, TenantEvent
from infra.postgres.mapper import decode_tenant, encode
from infra.postgres.sql import Sql, blobs, literals, texts


class Tenants:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def read(self, names: Collection[str]) -> dict[str, Tenant]:
        if not names:
            return {}
        rows = self._sql("SELECT name, state FROM tenants WHERE name = ANY($1)", texts(names))
        return {name: decode_tenant(state) for name, state in rows}

    def lock_rates(self, names: Collection[str]) -> dict[str, float]:
        if not names:
            return {}
        return dict(
            self._sql(
                "SELECT name, next_start_at FROM tenants WHERE name = ANY($1)"
                " FOR UPDATE SKIP LOCKED",
                texts(names),
            )
        )

    def set_rates(self, rates: Mapping[str, float]) -> None:
        if rates:
            self._sql(
                """
                UPDATE tenants SET next_start_at = ($2::float8[])[array_position($1, name)]
                WHERE name = ANY($1)
                """,
                texts(rates),
                literals(rates.values()),
            )

    def store(self, events: Sequence[TenantEvent]) -> None:
        tenants = {event.tenant.name: event.tenant for event in events}
        # A new rate owes nothing for the starts made under a slower one.
        self._sql(
            """
            INSERT INTO tenants (name, state) SELECT * FROM unnest($1, $2)
            ON CONFLICT (name) DO UPDATE
            SET state = excluded.state, next_start_at = least(tenants.next_start_at, now_ms())
            """,
            texts(tenants),
            blobs([encode(tenant) for tenant in tenants.values()]),
        )
