"""The table `erasures`."""

import math
from collections.abc import Collection

from commands.erasure.ports import Erasure, Stage
from infra.postgres.driver.sql import Sql, texts, uuids
from projections.batch import Tombstone

_SELECT = "SELECT tenant, number, stage, last_stream::text, events_scanned FROM erasures"
_START_OVER = """stage = 'stopping', requested_at = DEFAULT, last_stream = DEFAULT,
    events_scanned = 0, set_aside = DEFAULT, done_at = NULL"""
# A tombstone travels in one Kafka record, so it names no more set-aside streams than this.
_MAX_SET_ASIDE = 5000


class Erasures:
    """Implements the port `Erasures`, and gives the relay the tombstones to send."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def read(self, tenant: str) -> Erasure | None:
        rows = self._sql(f"{_SELECT} WHERE tenant = $1", tenant)
        return Erasure(*rows[0]) if rows else None

    def unfinished(self, stages: Collection[Stage], limit: int) -> list[Erasure]:
        rows = self._sql(
            f"{_SELECT} WHERE stage <> 'done' AND stage = ANY($1) ORDER BY requested_at LIMIT $2",
            texts(stages),
            limit,
        )
        return [Erasure(*row) for row in rows]

    def finished(self) -> list[str]:
        return [name for (name,) in self._sql("SELECT tenant FROM erasures WHERE stage = 'done'")]

    def request(self, tenant: str, key: bytes | None) -> bool:
        # A request that joins an erasure leaves its key too, so that its repeat begins no other.
        keys = texts([key.hex()] if key else [])
        rows = self._sql(
            f"""
            INSERT INTO erasures (tenant, number, stage) VALUES ($1, 1, 'stopping')
            ON CONFLICT (tenant) DO UPDATE SET number = erasures.number + 1, {_START_OVER}
            WHERE erasures.stage IN ('opening', 'done') AND NOT erasures.request_keys && $2
            RETURNING true
            """,
            tenant,
            keys,
        )
        self._sql(
            "UPDATE erasures SET request_keys = ($2 || request_keys)[:100]"
            " WHERE tenant = $1 AND NOT request_keys @> $2",
            tenant,
            keys,
        )
        return bool(rows)

    def join(self, erasure: Erasure) -> bool:
        rows = self._sql(
            f"""
            INSERT INTO erasures (tenant, number, stage) VALUES ($1, $2, 'stopping')
            ON CONFLICT (tenant) DO UPDATE SET number = $2, {_START_OVER}
            WHERE erasures.number < $2 RETURNING true
            """,
            erasure.tenant,
            erasure.number,
        )
        return bool(rows)

    def advance(self, erasure: Erasure, stage: Stage) -> bool:
        rows = self._sql(
            """
            UPDATE erasures SET stage = $4,
                deleted_at = CASE WHEN $4 = 'deleted' THEN now_ms() ELSE deleted_at END,
                done_at = CASE WHEN $4 = 'done' THEN now_ms() END
            WHERE tenant = $1 AND number = $2 AND stage = $3 RETURNING true
            """,
            erasure.tenant,
            erasure.number,
            erasure.stage,
            stage,
        )
        return bool(rows)

    def note_scanned(
        self, erasure: Erasure, streams: Collection[str], last_stream: str, events: int
    ) -> None:
        self._sql(
            f"""
            UPDATE erasures SET last_stream = $3::uuid, events_scanned = events_scanned + $4,
                set_aside = (set_aside || ARRAY(
                    SELECT DISTINCT stream::text FROM set_aside_events
                    WHERE stream = ANY($2::uuid[])
                ))[:{_MAX_SET_ASIDE}]
            WHERE tenant = $1
            """,
            erasure.tenant,
            uuids(streams),
            last_stream,
            events,
        )

    def erased_until(self, tenants: Collection[str]) -> dict[str, float]:
        """Returns when each of these tenants' erasure was done, or infinity if it is under way."""
        rows = self._sql(
            "SELECT tenant, done_at FROM erasures WHERE tenant = ANY($1)", texts(tenants)
        )
        return {tenant: done_at or math.inf for tenant, done_at in rows}

    def unconfirmed(self, cell: str, limit: int) -> list[Tombstone]:
        """Returns the oldest tombstones whose rows the read side may still have."""
        return self._tombstones(cell, f"stage = 'deleted' ORDER BY requested_at LIMIT {limit}")

    def confirmed(self, cell: str) -> list[Tombstone]:
        """Returns the tombstones whose rows the read side has once deleted."""
        return self._tombstones(cell, "stage <> 'deleted' AND deleted_at IS NOT NULL")

    def confirm(self, tombstone: Tombstone) -> None:
        """Notes that the read side has deleted the tombstone's rows."""
        self._sql(
            "UPDATE erasures SET stage = 'purged'"
            " WHERE tenant = $1 AND stage = 'deleted' AND deleted_at = $2",
            tombstone.tenant,
            tombstone.deleted_at,
        )

    def _tombstones(self, cell: str, condition: str) -> list[Tombstone]:
        rows = self._sql(f"SELECT tenant, deleted_at, set_aside FROM erasures WHERE {condition}")
        return [Tombstone(tenant, cell, at, tuple(streams)) for tenant, at, streams in rows]
