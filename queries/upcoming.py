"""Occurrences that are not yet due, worked out by the same timetables that the planner uses."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice
from typing import TypeAlias

from domain.errors import Invalid
from domain.job.job import Job
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.times import Instant, format_instant
from projections import expressions
from queries.context import QueryContext, Row
from queries.jobs import jobs_by_key
from queries.paging import CursorInstant, Page, decode_cursor, page

# When it is due, the tenant and the job: the order of the list.
Place: TypeAlias = tuple[Instant, str, str]

_AFTER_ANY_NAME = "~"
# How many jobs may have an occurrence before a page's first, in a first try and at most.
_BEHIND = (2_000, 50_000)
# A job that was stopped just as it fell due may be among those found, and have no occurrence.
_SPARE = 10
_JOBS_AT_ONCE = 5_000


def list_upcoming(
    context: QueryContext, job_id: str | None, until: Instant | None, limit: int, cursor: str | None
) -> Page[Row]:
    """Of one job, or of all. `until` is the latest nominal time."""
    until = LAST_OCCURRENCE if until is None else min(until, LAST_OCCURRENCE)
    after: Place = (context.now, _AFTER_ANY_NAME, "")
    if cursor:
        after = max(after, decode_cursor(cursor, tuple[CursorInstant, str, str]))
    if job_id and context.tenant:
        keys = [(context.tenant, job_id)]
    else:
        keys = _soonest_jobs(context, after, until, limit + 1 + _SPARE)
    jobs = {
        (job.tenant, job.id): job
        for start in range(0, len(keys), _JOBS_AT_ONCE)
        for job in jobs_by_key(context, keys[start : start + _JOBS_AT_ONCE])
    }
    places = merge(*(_places(job, after, until) for job in jobs.values()))
    found = page(list(islice(places, limit + 1)), limit, lambda place: place)
    rows = [_row(jobs[tenant, job], due_at) for due_at, tenant, job in found.items]
    return Page(rows, found.next_cursor)


def _soonest_jobs(
    context: QueryContext, after: Place, until: Instant, count: int
) -> list[tuple[str, str]]:
    """The first `count` whose next occurrence is after `after`, and any that may recur sooner."""
    for most_behind in _BEHIND:
        rows = context.rows(
            f"SELECT due, tenant, job_id FROM ({expressions.next_occurrences(context.scope)})"
            f" WHERE occurrence <= {until} ORDER BY due, tenant, job_id LIMIT {most_behind + count}"
        )
        behind = sum((row["due"], row["tenant"], row["job_id"]) <= after for row in rows)
        if behind <= most_behind:
            return [(row["tenant"], row["job_id"]) for row in rows[: behind + count]]
    raise Invalid(
        "",
        f"more than {_BEHIND[-1]:,} jobs are overdue or come before this page;"
        " ask for one job's upcoming runs, or read the view `upcoming_runs`",
    )


def _places(job: Job, after: Place, until: Instant) -> Iterator[Place]:
    start = max(job.plans_after, after[0] - job.jitter_offset - 1)
    for occurrence in job.timetable.between(start, until):
        if (place := (occurrence + job.jitter_offset, job.tenant, job.id)) > after:
            yield place


def _row(job: Job, due_at: Instant) -> Row:
    scheduled_at = due_at - job.jitter_offset
    return {
        "tenant": job.tenant,
        "job_id": job.id,
        "scheduled_at": format_instant(scheduled_at),
        "due_at": format_instant(due_at),
        "local_time": job.timetable.local_time(scheduled_at),
    }
