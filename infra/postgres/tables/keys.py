"""The table `idempotency_keys`.

A key that created a job or triggered a run has one row, which lasts as long as that job or run. Any
other request's key has a row for each stream that it changed, and these expire by their `used_at`.
"""

from collections.abc import Collection, Iterable

from commands.ports import Conflict
from domain.events import Event, tenant_of
from domain.ids import key_id
from domain.job.events import JobEvent
from domain.request_key import RequestKey
from domain.run.events import RunEvent
from domain.times import Instant
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.moves.fence import MOVING_TENANTS, SHUT_TENANTS


class Keys:
    """Implements the port `Keys`, and stores the keys that events carry."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def owners(self, keys: Collection[str]) -> dict[str, str]:
        if not keys:
            return {}
        return dict(
            self._sql(
                "SELECT key::text, stream::text FROM idempotency_keys WHERE key = ANY($1::uuid[])",
                uuids(keys),
            )
        )

    def uses(self, keys: Collection[RequestKey]) -> dict[bytes, tuple[bytes, int]]:
        if not keys:
            return {}
        ranges = {key.id: key.id_range for key in keys}
        rows = self._sql(
            f"""
            SELECT id, fingerprint, changed
            FROM unnest($1, $2::uuid[], $3::uuid[]) AS asked (id, low, high), LATERAL (
                SELECT (array_agg(fingerprint))[1] AS fingerprint, sum(changes) AS changed
                FROM idempotency_keys WHERE key BETWEEN low AND high
                    AND fingerprint IS NOT NULL AND tenant <> ALL({SHUT_TENANTS})
            ) AS found
            WHERE changed > 0
            """,
            blobs(list(ranges)),
            uuids([low for low, _ in ranges.values()]),
            uuids([high for _, high in ranges.values()]),
        )
        return {id: (fingerprint, int(changed)) for id, fingerprint, changed in rows}

    def store_uses(self, events: Iterable[Event]) -> None:
        """Stores a row for each stream that an event changed under a request's key."""
        uses: dict[str, tuple[Event, RequestKey]] = {
            key.id_for(event.originator_id): (event, key)
            for event in events
            if (key := getattr(event, "key", None))
        }
        if uses:
            # A key that has expired can be used again, and a rebuild then meets both uses.
            self._sql(
                """
                INSERT INTO idempotency_keys (key, stream, used_at, tenant, fingerprint, changes)
                SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4, $5, $6::bigint[])
                ON CONFLICT (key) DO UPDATE
                SET used_at = excluded.used_at, fingerprint = excluded.fingerprint
                """,
                uuids(uses),
                uuids([event.originator_id for event, _ in uses.values()]),
                literals([key.used_at for _, key in uses.values()]),
                texts([tenant_of(event) for event, _ in uses.values()]),
                blobs([key.fingerprint for _, key in uses.values()]),
                literals([_changes(event) for event, _ in uses.values()]),
            )

    def delete_uses(self, before: Instant, limit: int) -> int:
        return len(
            self._sql(
                f"""
                DELETE FROM idempotency_keys WHERE key = ANY(ARRAY(
                    SELECT key FROM idempotency_keys
                    WHERE used_at < $1 AND tenant <> ALL({MOVING_TENANTS})
                    ORDER BY used_at LIMIT $2 FOR UPDATE SKIP LOCKED
                )) RETURNING true
                """,
                before,
                limit,
            )
        )

    def store(self, jobs: Iterable[JobEvent], runs: Iterable[RunEvent]) -> None:
        """Stores the keys that created jobs or runs. Raises `Conflict` if one is already taken."""
        owners = {
            key_id(job.tenant, job.idempotency_key): (job.stream, job.tenant)
            for event in jobs
            if (job := event.job).idempotency_key is not None
        }
        owners |= {key: (e.run.id, e.run.tenant) for e in runs if (key := e.run.key_id)}
        if not owners:
            return
        stored = self._sql(
            """
            INSERT INTO idempotency_keys AS known (key, stream, tenant)
            SELECT * FROM unnest($1::uuid[], $2::uuid[], $3) ORDER BY 1
            ON CONFLICT (key) DO UPDATE SET stream = known.stream
            WHERE known.stream = excluded.stream
            RETURNING true
            """,
            uuids(owners),
            uuids([stream for stream, _ in owners.values()]),
            texts([tenant for _, tenant in owners.values()]),
        )
        if len(stored) < len(owners):
            raise Conflict


def _changes(event: Event) -> int:
    """Returns how many changes an event counts as. A stretch counts once for each occurrence."""
    return event.run.occurrences if isinstance(event, RunEvent) else 1
