"""The table `idempotency_keys`."""

from collections.abc import Collection, Iterable

from commands.ports import Conflict
from domain.ids import key_id
from domain.job.events import JobEvent
from domain.run.events import RunEvent
from infra.postgres.sql import Sql, texts, uuids


class Keys:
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

    def store(self, jobs: Iterable[JobEvent], runs: Iterable[RunEvent]) -> None:
        """Raises Conflict if a concurrent request took one of the keys."""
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
