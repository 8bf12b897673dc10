"""The table `superseded_versions`, which says when jobs' earlier events may be deleted.

A row stands for a version of a job and for all versions before it.
"""

from collections.abc import Iterable

from domain.job.events import JobCompleted, JobCreated, JobDeleted, JobEvent
from domain.times import DAY, Duration, Instant
from infra.postgres.driver.sql import Sql, literals, texts, uuids
from infra.postgres.mapper import DEFINING_TOPICS
from infra.postgres.moves.fence import MOVING_TENANTS
from infra.settings import DEFAULT_HISTORY_DAYS

_EXPIRED = f"""(
    SELECT job, version FROM superseded_versions
    WHERE was_deleted = {{}} AND superseded_at < {{}} AND tenant <> ALL({MOVING_TENANTS})
        AND job NOT IN (SELECT stream FROM set_aside_events)
    ORDER BY superseded_at LIMIT $3
)"""
# The oldest version that stays may be a pause or the like, whose payload is in an earlier event.
# That event stays too, and so does a job's latest event, whatever the rows say.
_DELETE_EXPIRED = f"""
WITH expired AS (
    DELETE FROM superseded_versions AS stored
    USING ({_EXPIRED.format("false", "$1")} UNION ALL {_EXPIRED.format("true", "$2")}) AS found
    WHERE (stored.job, stored.version) = (found.job, found.version)
    RETURNING stored.job, stored.version
), bounds AS MATERIALIZED (
    SELECT job, oldest_kept, (
        SELECT max(originator_version) FROM events
        WHERE originator_id = job AND originator_version <= oldest_kept AND topic = ANY($4)
    ) AS defining
    FROM (
        SELECT job, least(
            max(version) + 1, (SELECT max(originator_version) FROM events WHERE originator_id = job)
        ) AS oldest_kept
        FROM expired GROUP BY job
    ) AS jobs
), deleted AS (
    DELETE FROM events USING bounds
    WHERE originator_id = job AND originator_version < oldest_kept
        AND originator_version IS DISTINCT FROM defining
)
SELECT count(*) FROM expired
"""


class Versions:
    """Implements the port `Versions`, and notes the versions that new events supersede."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def store(self, events: Iterable[JobEvent]) -> None:
        """Adds a row for the version before each event. It must run before `Jobs.store`."""
        rows = []
        deleted_at: dict[str, Instant] = {}
        for event in events:
            job = event.job
            if isinstance(event, JobDeleted):
                deleted_at[job.stream] = job.updated_at
            # An ended job needs no row: either all its events are deleted together, or a later
            # event adds a row. That spares every one-off job a write.
            elif job.version > 1 and not isinstance(event, JobCompleted):
                was_deleted = isinstance(event, JobCreated)
                at = deleted_at.get(job.stream) if was_deleted else job.updated_at
                rows.append((job.stream, job.version - 1, at, was_deleted, job.tenant))
        if not rows:
            return
        streams, versions, times, deleted, tenants = zip(*rows, strict=True)
        # If a deleted job's id is used again, its versions still expire from the deletion on.
        self._sql(
            """
            INSERT INTO superseded_versions (job, version, superseded_at, was_deleted, tenant)
            SELECT job, version,
                coalesce(at, (SELECT ended_at FROM jobs WHERE stream = job), now_ms()),
                was_deleted, whose
            FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::boolean[], $5)
                AS new (job, version, at, was_deleted, whose)
            ON CONFLICT (job, version) DO UPDATE
            SET superseded_at = excluded.superseded_at, was_deleted = excluded.was_deleted
            """,
            uuids(streams),
            *map(literals, (versions, times, deleted)),
            texts(tenants),
        )

    def retention(self) -> Duration:
        [(history,)] = self._sql("SELECT history FROM this_cell")
        return int(history or DEFAULT_HISTORY_DAYS * DAY)

    def delete_expired(
        self, superseded_before: Instant, deleted_before: Instant, limit: int
    ) -> int:
        [(count,)] = self._sql(
            _DELETE_EXPIRED, superseded_before, deleted_before, limit, texts(DEFINING_TOPICS)
        )
        return int(count)
