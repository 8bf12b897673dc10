"""Occurrences that are due and have no run yet, because their job has a backlog."""

from collections.abc import Iterator
from typing import NamedTuple

from domain.job.job import Job
from domain.job.target import QueueTarget
from domain.times import Instant
from projections import expressions
from projections.published import STRETCH, job_of
from queries.calendars import under_their_calendars
from queries.context import QueryContext

_JOBS_AT_ONCE = 5_000

_Key = tuple[str, str]


class Unstaged(NamedTuple):
    tenant: str
    queue: str
    occurrences: int
    oldest_due_at: Instant


class _Stretches(NamedTuple):
    occurrences: int
    oldest_due_at: Instant
    # The last nominal time that they cover.
    until: Instant


def of_queue_jobs(context: QueryContext) -> Iterator[Unstaged]:
    """Up to two items for a job: for its stretches, and for what is due after its latest run."""
    stretches = _stretches(context)
    behind: dict[_Key, Instant] = {
        (row["tenant"], row["job_id"]): row["occurrence"]
        for row in context.rows(
            f"SELECT tenant, job_id, occurrence"
            f" FROM ({expressions.next_occurrences(context.scope)})"
            f" WHERE due <= {context.now}"
        )
    }
    for job in _jobs(context, sorted({*stretches, *behind})):
        target, key = job.definition.target, (job.tenant, job.id)
        if not isinstance(target, QueueTarget):
            continue
        if aside := stretches.get(key):
            yield Unstaged(job.tenant, target.queue, aside.occurrences, aside.oldest_due_at)
        if key in behind and job.status == "active":
            after = max(behind[key] - 1, job.plans_after, aside.until if aside else 0)
            count = job.timetable.count(after, context.now - job.jitter_offset)
            if count and (first := job.timetable.next_after(after)):
                yield Unstaged(job.tenant, target.queue, count, first + job.jitter_offset)


def _stretches(context: QueryContext) -> dict[_Key, _Stretches]:
    # A stretch's last row, which ends it, has a later `scheduled_at` once it has been shortened.
    rows = context.rows(
        f"""SELECT tenant, job_id, sum(count) AS total, min(due) AS oldest, max(until) AS last
        FROM (
            SELECT tenant, job_id, argMax(r.occurrences, r.version) AS count,
                argMax({expressions.SCHEDULED} + r.due_after, r.version) AS due,
                argMax({expressions.SCHEDULED} + r.following_after, r.version) AS until
            FROM runs_by_time AS r FINAL
            WHERE {context.scope} AND r.status IN ('withdrawn', 'cancelled')
                AND (r.skip_reason = '{STRETCH}'
                    OR toInt64(bitShiftRight(toUInt128(r.id), 80)) < {expressions.SCHEDULED})
            GROUP BY tenant, job_id, r.id
            HAVING argMax(ifNull(r.skip_reason, '') = '{STRETCH}', r.version))
        GROUP BY tenant, job_id"""
    )
    return {
        (row["tenant"], row["job_id"]): _Stretches(row["total"], row["oldest"], row["last"])
        for row in rows
    }


def _jobs(context: QueryContext, keys: list[_Key]) -> Iterator[Job]:
    for start in range(0, len(keys), _JOBS_AT_ONCE):
        rows = context.rows(
            "SELECT state FROM job_states FINAL WHERE (tenant, job_id) IN %(keys)s"
            " AND status IN ('active', 'paused') AND target_type = 'queue'",
            keys=keys[start : start + _JOBS_AT_ONCE],
        )
        yield from under_their_calendars(context, [job_of(row["state"]) for row in rows])
