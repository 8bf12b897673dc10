"""Finds and deletes the runs and jobs that have ended."""

from collections.abc import Collection, Iterable, Sequence

from domain.run.run import Run
from domain.times import Instant
from infra.postgres.driver.sql import Sql, literals, uuids
from infra.postgres.moves.fence import MOVING_TENANTS

# Those of some runs that are still at the versions that were read.
_UNCHANGED = """
SELECT array_agg(id) AS ids FROM unnest($1::uuid[], $2::integer[]) AS seen (id, version)
WHERE (
    SELECT true FROM events WHERE originator_id = id AND originator_version = version + 1
) IS NULL AND id NOT IN (SELECT stream FROM set_aside_events)
"""


class Archive:
    """Implements the port `Archive`. It keeps any stream with an event that the relay set aside."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def jobs_ended_before(self, time: Instant, limit: int) -> list[str]:
        rows = self._sql(
            f"SELECT stream::text FROM jobs WHERE ended_at < $1 AND tenant <> ALL({MOVING_TENANTS})"
            " AND stream NOT IN (SELECT stream FROM set_aside_events) ORDER BY ended_at LIMIT $2",
            time,
            limit,
        )
        return [stream for (stream,) in rows]

    def unrelayed_since(self) -> Instant | None:
        rows = self._sql("SELECT recorded_at FROM outbox ORDER BY recorded_at LIMIT 1")
        return rows[0][0] if rows else None

    def delete_runs(self, runs: Sequence[Run]) -> None:
        if runs:
            self._sql(
                f"""
                WITH gone AS MATERIALIZED ({_UNCHANGED}), letters AS (
                    DELETE FROM dead_letters WHERE id = ANY((SELECT ids FROM gone)::uuid[])
                ), keys AS (
                    DELETE FROM idempotency_keys WHERE stream = ANY((SELECT ids FROM gone)::uuid[])
                )
                DELETE FROM events WHERE originator_id = ANY((SELECT ids FROM gone)::uuid[])
                """,
                uuids([run.id for run in runs]),
                literals([run.version for run in runs]),
            )

    def delete_own_payloads(self, runs: Sequence[Run]) -> None:
        # Only a run's first event holds the payload, and each later one has the run's whole state.
        if runs := [run for run in runs if run.payload_size is not None and run.version > 1]:
            self._sql(
                f"""
                DELETE FROM events
                WHERE originator_id = ANY(({_UNCHANGED})::uuid[]) AND originator_version = 1
                """,
                uuids([run.id for run in runs]),
                literals([run.version for run in runs]),
            )

    def without_own_payloads(self, runs: Iterable[Run]) -> set[str]:
        ids = {run.id for run in runs if run.payload_size is not None}
        if not ids:
            return ids
        rows = self._sql(
            "SELECT originator_id::text FROM events"
            " WHERE originator_id = ANY($1::uuid[]) AND originator_version = 1",
            uuids(ids),
        )
        return ids - {id for (id,) in rows}

    def delete_jobs(self, streams: Collection[str]) -> None:
        if streams:
            self._sql(
                """
                WITH states AS (DELETE FROM jobs WHERE stream = ANY($1::uuid[])),
                throttled AS (DELETE FROM throttled_jobs WHERE job = ANY($1::uuid[])),
                versions AS (DELETE FROM superseded_versions WHERE job = ANY($1::uuid[])),
                calendared AS (DELETE FROM calendar_jobs WHERE job = ANY($1::uuid[])),
                cursors AS (DELETE FROM job_cursors WHERE job = ANY($1::uuid[])),
                keys AS (DELETE FROM idempotency_keys WHERE stream = ANY($1::uuid[]))
                DELETE FROM events WHERE originator_id = ANY($1::uuid[])
                """,
                uuids(streams),
            )
