"""The tables `calendars` and `calendar_jobs`, and the calendars that jobs are loaded with."""

import logging
from collections.abc import Collection, Sequence
from functools import lru_cache

from msgspec import DecodeError

from domain.events import STORED_NAMES
from domain.job import calendar_changes
from domain.job.events import JobCreated, JobDefined, JobDeleted, JobEvent, JobReplanned
from domain.job.job import Job
from domain.named_calendar import (
    MAX_PENDING_CHANGES,
    CalendarDeleted,
    CalendarEvent,
    CalendarSet,
    NamedCalendar,
)
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import decode, decode_calendar, encode
from infra.postgres.moves.fence import SHUT_TENANTS

log = logging.getLogger(__name__)

# Each pinned version, and the latest changes after it. A job can be further behind only if the
# changes in between did not affect it.
_VERSIONS = f"""
SELECT state FROM unnest($1::uuid[], $2::integer[]) AS pin (stream, version), LATERAL (
    SELECT topic, state FROM events WHERE originator_id = stream AND originator_version = version
    UNION ALL (
        SELECT topic, state FROM events
        WHERE originator_id = stream AND originator_version > version
        ORDER BY originator_version DESC LIMIT {MAX_PENDING_CHANGES}
    )
) AS found WHERE topic = '{STORED_NAMES[CalendarSet]}'
"""


class Calendars:
    """Implements the port `Calendars`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def read(self, stream: str, *, lock: bool = False) -> NamedCalendar | None:
        statement = "SELECT state FROM calendars WHERE stream = $1::uuid"
        rows = self._sql(statement + (" FOR UPDATE" if lock else ""), stream)
        return decode_calendar(rows[0][0]) if rows else None

    def lock_existing(self, streams: Collection[str]) -> dict[str, NamedCalendar]:
        if not streams:
            return {}
        # This lock blocks a deletion, and keeps `end_turn` from finishing. It blocks no change.
        rows = self._sql(
            "SELECT stream::text, state FROM calendars WHERE stream = ANY($1::uuid[])"
            " FOR KEY SHARE",
            uuids(streams),
        )
        return {stream: decode_calendar(state) for stream, state in rows}

    def page(self, tenant: str, after: str, limit: int) -> list[NamedCalendar]:
        rows = self._sql(
            "SELECT state FROM calendars WHERE tenant = $1 AND name > $2 ORDER BY name LIMIT $3",
            tenant,
            after,
            limit,
        )
        return [decode_calendar(state) for (state,) in rows]

    def count(self, tenant: str) -> int:
        return int(self._sql("SELECT count(*) FROM calendars WHERE tenant = $1", tenant)[0][0])

    def jobs_behind(self, stream: str, version: int, limit: int) -> list[str]:
        rows = self._sql(
            "SELECT job::text FROM calendar_jobs WHERE calendar = $1::uuid AND version < $2"
            " ORDER BY version LIMIT $3",
            stream,
            version,
            limit,
        )
        return [job for (job,) in rows]

    def mark_reached(self, calendar: NamedCalendar, jobs: Collection[str]) -> None:
        if jobs:
            # The conditions are expressions, so that the query planner must use the primary key.
            self._sql(
                """
                UPDATE calendar_jobs SET version = $3 WHERE job = ANY($1::uuid[])
                    AND calendar::text = $2 AND version + 0 < $3::integer
                """,
                uuids(jobs),
                calendar.stream,
                calendar.version,
            )

    def next_pending(self, after_tenant: str) -> tuple[str, str] | None:
        rows = self._sql(
            f"""
            SELECT tenant, stream::text FROM calendars
            WHERE tenant > $1 AND turn_at IS NOT NULL AND tenant <> ALL({SHUT_TENANTS})
            ORDER BY tenant, turn_at LIMIT 1
            """,
            after_tenant,
        )
        return rows[0] if rows else None

    def end_turn(self, stream: str) -> None:
        # A job write in progress may have read an earlier version, and its job is not visible yet.
        # So the calendar leaves the line only while no write has it locked.
        idle = self._sql(
            "SELECT version FROM calendars WHERE stream = $1::uuid FOR UPDATE SKIP LOCKED", stream
        )
        is_done = bool(idle) and not self.jobs_behind(stream, idle[0][0], 1)
        self._sql(
            """
            UPDATE calendars SET turn_at = CASE WHEN NOT $2 THEN now_ms() END WHERE stream = (
                SELECT stream FROM calendars WHERE stream = $1::uuid FOR NO KEY UPDATE SKIP LOCKED
            )
            """,
            stream,
            is_done,
        )

    def attach_to(self, jobs: Collection[Job]) -> dict[str, Job]:
        named = [job for job in jobs if job.calendar]
        pins = {(job.calendar_stream, job.calendar.version) for job in named if job.calendar}
        if not pins:
            return {}
        streams, versions = zip(*pins, strict=True)
        rows = self._sql(_VERSIONS, uuids(streams), literals(versions))
        found = calendar_changes.by_stream(filter(None, (_readable(state) for (state,) in rows)))
        return {job.stream: calendar_changes.with_calendar(job, found) for job in named}

    def store(self, events: Sequence[CalendarEvent]) -> None:
        """Writes or deletes each calendar's row. A changed one gets in line for the replanner."""
        latest = {event.originator_id: event for event in events}
        deleted = [id for id, event in latest.items() if isinstance(event, CalendarDeleted)]
        if deleted:
            self._sql("DELETE FROM calendars WHERE stream = ANY($1::uuid[])", uuids(deleted))
        if kept := [e.calendar for e in latest.values() if not isinstance(e, CalendarDeleted)]:
            self._sql(
                """
                INSERT INTO calendars (stream, version, turn_at, tenant, name, state)
                SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4, $5, $6)
                ON CONFLICT (stream) DO UPDATE
                SET version = excluded.version, turn_at = excluded.turn_at, state = excluded.state
                """,
                uuids([calendar.stream for calendar in kept]),
                literals([calendar.version for calendar in kept]),
                literals([each.changed_at if each.version > 1 else None for each in kept]),
                texts([calendar.tenant for calendar in kept]),
                texts([calendar.name for calendar in kept]),
                blobs([encode(calendar) for calendar in kept]),
            )

    def store_jobs(self, events: Sequence[JobEvent]) -> None:
        """Updates `calendar_jobs`, which records each job's calendar and the version it has."""
        named: dict[str, tuple[str, int]] = {}
        changed = set()
        for event in events:
            if isinstance(event, JobDefined | JobReplanned | JobDeleted):
                job = event.job
                if not isinstance(event, JobCreated):
                    changed.add(job.stream)
                    named.pop(job.stream, None)
                if job.calendar and job.calendar_stream and job.status != "deleted":
                    named[job.stream] = job.calendar_stream, job.calendar.version
        if freed := changed - named.keys():
            self._sql("DELETE FROM calendar_jobs WHERE job = ANY($1::uuid[])", uuids(freed))
        if named:
            calendars, versions = zip(*named.values(), strict=True)
            # A job that changes do not affect keeps an old pin, and must not fall behind again.
            self._sql(
                """
                INSERT INTO calendar_jobs AS known (job, calendar, version)
                SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::integer[])
                ON CONFLICT (job) DO UPDATE
                SET calendar = excluded.calendar, version = excluded.version
                WHERE known.calendar <> excluded.calendar OR known.version < excluded.version
                """,
                uuids(named),
                uuids(calendars),
                literals(versions),
            )


# Cached so that transactions share one object for each version, which timetables compare quickly.
@lru_cache(maxsize=128)
def _readable(state: bytes) -> NamedCalendar | None:
    try:
        event = decode(STORED_NAMES[CalendarSet], state)
    except DecodeError as error:
        log.error("a stored calendar cannot be read: %s", error)
        return None
    assert isinstance(event, CalendarSet)
    return event.calendar
