"""The tables `jobs` and `job_cursors`."""

import logging
from collections.abc import Collection, Iterable, Sequence

from msgspec import DecodeError
from msgspec.structs import astuple

from commands.ports import PLAN_LANE, Lane, Repository, Share
from domain.ids import FIRST_JOB_STREAM, LAST_ID, job_streams_of
from domain.job.definition import NO_PAYLOAD, Payload
from domain.job.events import JobDefined, JobDeleted, JobEvent
from domain.job.job import Job
from domain.job_runs.backlog import MAX_RECHECK_DELAY
from domain.job_runs.locked_job import Cursor
from domain.job_runs.planning import plan_at
from domain.times import Instant
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import decode_job, encode
from infra.postgres.moves.fence import SHUT_TENANTS
from infra.postgres.tables.calendars import Calendars
from infra.postgres.tables.heads import Heads

log = logging.getLogger(__name__)

# A payload of up to this many bytes does not count against a claim's budget.
_SMALL_PAYLOAD = 8192
# The columns of `job_cursors` that hold a `Cursor`, in the order of its fields.
_CURSOR = "next_at, streak, former_streak, is_late, spell_due_at"


class Jobs:
    """Implements the port `Jobs`. It locks no job of a tenant in `shut`."""

    def __init__(self, sql: Sql, shut: Collection[str], repository: Repository) -> None:
        self._sql = sql
        self._repository = repository
        self._shut = shut
        self._calendars = Calendars(sql)

    def lock(self, streams: Collection[str], *, wait: bool = True) -> dict[str, Cursor]:
        return self._cursors(streams, f"ORDER BY job FOR UPDATE {'' if wait else 'SKIP LOCKED'}")

    def cursors(self, streams: Collection[str]) -> dict[str, Cursor]:
        return self._cursors(streams, "")

    def _cursors(self, streams: Collection[str], locking: str) -> dict[str, Cursor]:
        if not streams:
            return {}
        rows = self._sql(
            f"SELECT job::text, tenant, {_CURSOR} FROM job_cursors"
            f" WHERE job = ANY($1::uuid[]) {locking}",
            uuids(streams),
        )
        return {job: Cursor(*cursor) for job, tenant, *cursor in rows if tenant not in self._shut}

    def behind(self, tenant: str | None) -> list[str]:
        whose = "$1::text IS NULL" if tenant is None else "tenant = $1"
        rows = self._sql(
            f"""
            SELECT job::text FROM job_cursors
            WHERE {whose} AND plan_at <= (SELECT now_ms() + {MAX_RECHECK_DELAY})
                AND next_at <= (SELECT now_ms()) AND tenant <> ALL({SHUT_TENANTS})
            """,
            tenant,
        )
        return [stream for (stream,) in rows]

    def plan_again(self, times: Sequence[tuple[Job, Instant]]) -> None:
        if times:
            self._sql(
                "UPDATE job_cursors SET plan_at = ($2::bigint[])[array_position($1::uuid[], job)]"
                " WHERE job = ANY($1) AND next_at IS NOT NULL",
                uuids([job.stream for job, _ in times]),
                literals([time for _, time in times]),
            )
            Heads(self._sql).add((PLAN_LANE, job.tenant, time) for job, time in times)

    def lock_to_plan(self, shares: Sequence[Share], limit: int) -> list[tuple[Lane, str, Cursor]]:
        lanes, *bounds = zip(*shares, strict=True)
        rows = self._sql(
            f"""
            SELECT place, job::text, {_CURSOR}
            FROM unnest($1, $2::integer[], $3::bigint[], $4::bigint[])
                WITH ORDINALITY AS share (whose, quota, since, until, place), LATERAL (
                SELECT job, {_CURSOR} FROM job_cursors
                WHERE tenant = whose AND plan_at BETWEEN since AND until
                ORDER BY plan_at LIMIT quota FOR UPDATE SKIP LOCKED
            ) AS due
            LIMIT $5
            """,
            texts([lane.tenant for lane in lanes]),
            *map(literals, bounds),
            limit,
        )
        return [(lanes[place - 1], job, Cursor(*cursor)) for place, job, *cursor in rows]

    def read(self, streams: Collection[str]) -> dict[str, Job]:
        if not streams:
            return {}
        rows = self._sql(
            "SELECT stream::text, state FROM jobs WHERE stream = ANY($1::uuid[])", uuids(streams)
        )
        return self._decoded(rows)

    def read_with_payloads(
        self, streams: Collection[str], budget: int
    ) -> dict[str, tuple[Job, Payload | None]]:
        if not streams:
            return {}
        # One statement reads both, so that each payload belongs to that version of its job.
        rows = self._sql(
            f"""
            SELECT stream::text, state, CASE WHEN size = 0 OR sum(size) OVER so_far <= $2
                THEN payload END
            FROM (
                SELECT *, CASE WHEN length(payload) > {_SMALL_PAYLOAD}
                    THEN length(payload) ELSE 0 END AS size
                FROM jobs WHERE stream = ANY($1::uuid[])
            ) AS found
            WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
            """,
            uuids(streams),
            budget,
        )
        jobs = self._decoded((stream, state) for stream, state, _ in rows)
        return {stream: (jobs[stream], payload) for stream, _, payload in rows if stream in jobs}

    def page(
        self, tenant: str | None, after: str, limit: int, *, salvage: bool = False
    ) -> list[Job]:
        first, last = (FIRST_JOB_STREAM, LAST_ID) if tenant is None else job_streams_of(tenant)
        rows = self._sql(
            """
            SELECT stream::text, state FROM jobs WHERE stream > $1::uuid AND stream <= $2::uuid
            ORDER BY stream LIMIT $3
            """,
            max(first, after),
            last,
            limit,
        )
        jobs, readable = [], self._decoded(rows)
        for stream, _ in rows:
            job = readable.get(stream)
            if job is None and salvage:
                job, _ = self._repository.salvage_job(stream)
            if job:
                jobs.append(job)
        return jobs

    def existing(self, streams: Collection[str]) -> list[str]:
        if not streams:
            return []
        rows = self._sql(
            "SELECT stream::text FROM jobs WHERE stream = ANY($1::uuid[])", uuids(streams)
        )
        return [stream for (stream,) in rows]

    def store(self, events: Sequence[JobEvent]) -> None:
        """Writes each job's latest state, and its payload if one of the events changes that."""
        jobs: dict[str, Job] = {}
        payloads: dict[str, Payload] = {}
        for event in events:
            jobs[stream := event.job.stream] = event.job
            if isinstance(event, JobDefined | JobDeleted):
                payloads[stream] = event.payload if isinstance(event, JobDefined) else NO_PAYLOAD
        # No JSON text is empty, so an empty payload can stand for "as it was".
        self._sql(
            """
            INSERT INTO jobs (stream, ended_at, tenant, state, payload)
            SELECT * FROM unnest($1::uuid[], $2::bigint[], $3, $4, $5)
            ON CONFLICT (stream) DO UPDATE SET ended_at = excluded.ended_at, state = excluded.state,
                payload = coalesce(nullif(excluded.payload, ''), jobs.payload)
            """,
            uuids(jobs),
            literals([job.ended_at for job in jobs.values()]),
            texts([job.tenant for job in jobs.values()]),
            blobs([encode(job) for job in jobs.values()]),
            blobs([payloads.get(stream, b"") for stream in jobs]),
        )

    def set_cursors(self, cursors: Sequence[tuple[Job, Cursor]]) -> None:
        if not cursors:
            return
        tenants = [job.tenant for job, _ in cursors]
        times = [plan_at(job, cursor) for job, cursor in cursors]
        self._sql(
            f"""
            INSERT INTO job_cursors (job, plan_at, tenant, {_CURSOR})
            SELECT * FROM unnest($1::uuid[], $2::bigint[], $3,
                $4::bigint[], $5::integer[], $6::integer[], $7::boolean[], $8::bigint[])
            ON CONFLICT (job) DO UPDATE
            SET next_at = excluded.next_at, plan_at = excluded.plan_at, streak = excluded.streak,
                former_streak = excluded.former_streak, is_late = excluded.is_late,
                spell_due_at = excluded.spell_due_at
            """,
            uuids([job.stream for job, _ in cursors]),
            literals(times),
            texts(tenants),
            *map(literals, zip(*[astuple(cursor) for _, cursor in cursors], strict=True)),
        )
        Heads(self._sql).add(zip([PLAN_LANE] * len(times), tenants, times, strict=True))

    def postpone(self, streams: Collection[str], runs: Collection[str], until: Instant) -> None:
        # Heads are only lower bounds, so putting work off needs no change to them.
        if streams:
            self._sql(
                """
                WITH runs AS (
                    UPDATE open_runs SET ready_at = greatest(ready_at, $2),
                        review_at = review_at + greatest($2 - review_at, 0)
                    WHERE id = ANY($3::uuid[])
                )
                UPDATE job_cursors SET plan_at = plan_at + greatest($2 - plan_at, 0),
                    sweep_at = sweep_at + greatest($2 - sweep_at, 0)
                WHERE job = ANY($1::uuid[])
                """,
                uuids(streams),
                until,
                uuids(runs),
            )

    def _decoded(self, rows: Iterable[tuple[str, bytes]]) -> dict[str, Job]:
        """Returns the readable jobs in those rows by stream id, with their calendars attached."""
        jobs = {stream: job for stream, state in rows if (job := _readable(stream, state))}
        return jobs | self._calendars.attach_to(jobs.values())


def _readable(stream: str, state: bytes) -> Job | None:
    try:
        return decode_job(state)
    except DecodeError as error:
        log.error("a stored job cannot be read: %s", error, extra={"stream": stream})
        return None
