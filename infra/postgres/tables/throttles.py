"""The tables `throttles` and `throttled_jobs`."""

from collections.abc import Collection, Sequence

from commands.dispatch.lanes.names import CHANGE_LANE, lane_name
from domain.ids import throttle_stream
from domain.job.events import JobCreated, JobDefined, JobDeleted, JobEvent
from domain.throttle import Throttle, ThrottleDeleted, ThrottleEvent
from infra.postgres.driver.sql import Sql, blobs, texts, uuids
from infra.postgres.mapper import decode_throttle, encode
from infra.postgres.tables.heads import Heads


class Throttles:
    """Implements the port `Throttles`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def read(self, stream: str, *, lock: bool = False) -> Throttle | None:
        statement = "SELECT state FROM throttles WHERE stream = $1::uuid"
        rows = self._sql(statement + (" FOR UPDATE" if lock else ""), stream)
        return decode_throttle(rows[0][0]) if rows else None

    def lock_existing(self, streams: Collection[str]) -> set[str]:
        if not streams:
            return set()
        # This lock blocks a deletion, but neither claims nor changes of the limits.
        rows = self._sql(
            "SELECT stream::text FROM throttles WHERE stream = ANY($1::uuid[]) FOR KEY SHARE",
            uuids(streams),
        )
        return {stream for (stream,) in rows}

    def page(self, tenant: str, after: str, limit: int) -> list[Throttle]:
        rows = self._sql(
            "SELECT state FROM throttles WHERE tenant = $1 AND name > $2 ORDER BY name LIMIT $3",
            tenant,
            after,
            limit,
        )
        return [decode_throttle(state) for (state,) in rows]

    def count(self, tenant: str) -> int:
        return int(self._sql("SELECT count(*) FROM throttles WHERE tenant = $1", tenant)[0][0])

    def jobs_naming(self, stream: str, limit: int) -> list[str]:
        rows = self._sql(
            "SELECT job::text FROM throttled_jobs WHERE throttle = $1::uuid LIMIT $2", stream, limit
        )
        return [job for (job,) in rows]

    def store(self, events: Sequence[ThrottleEvent]) -> None:
        """Writes or deletes each throttle's row, and announces a change with a head."""
        latest = {event.originator_id: event for event in events}
        deleted = [id for id, event in latest.items() if isinstance(event, ThrottleDeleted)]
        if deleted:
            self._sql("DELETE FROM throttles WHERE stream = ANY($1::uuid[])", uuids(deleted))
        if kept := [e.throttle for e in latest.values() if not isinstance(e, ThrottleDeleted)]:
            # A changed rate applies at once: any wait that the former rate imposed is dropped.
            self._sql(
                """
                INSERT INTO throttles (stream, tenant, name, state)
                SELECT * FROM unnest($1::uuid[], $2, $3, $4)
                ON CONFLICT (stream) DO UPDATE
                SET state = excluded.state, next_start_at = least(throttles.next_start_at, now_ms())
                """,
                uuids([throttle.stream for throttle in kept]),
                texts([throttle.tenant for throttle in kept]),
                texts([throttle.name for throttle in kept]),
                blobs([encode(throttle) for throttle in kept]),
            )
        Heads(self._sql).add(
            (lane_name(CHANGE_LANE, event.throttle.name), event.throttle.tenant, 0)
            for event in latest.values()
            if event.originator_version > 1
        )

    def store_jobs(self, events: Sequence[JobEvent]) -> None:
        """Updates `throttled_jobs`, which records the throttle that each job names."""
        named: dict[str, str] = {}
        changed = set()
        for event in events:
            if isinstance(event, JobDefined | JobDeleted):
                job = event.job
                if not isinstance(event, JobCreated):
                    changed.add(job.stream)
                    named.pop(job.stream, None)
                if isinstance(event, JobDefined) and job.definition.throttle:
                    named[job.stream] = throttle_stream(job.tenant, job.definition.throttle)
        if freed := changed - named.keys():
            self._sql("DELETE FROM throttled_jobs WHERE job = ANY($1::uuid[])", uuids(freed))
        if named:
            self._sql(
                """
                INSERT INTO throttled_jobs (job, throttle)
                SELECT * FROM unnest($1::uuid[], $2::uuid[])
                ON CONFLICT (job) DO UPDATE SET throttle = excluded.throttle
                """,
                uuids(named),
                uuids(named.values()),
            )
