"""The list of jobs, and a job's versions."""

from collections.abc import Sequence
from dataclasses import dataclass

from domain.job.job import Health, Job
from domain.times import format_instant
from projections import expressions
from projections.published import job_of
from queries.calendars import under_their_calendars
from queries.context import QueryContext, Row
from queries.health import has_health, healths_of
from queries.labels import Label, has_labels
from queries.last_runs import last_runs
from queries.paging import CursorInstant, Page, decode_cursor, page


@dataclass(frozen=True)
class JobFilter:
    statuses: Sequence[str] = ()
    labels: Sequence[Label] = ()
    text: str = ""
    healths: Sequence[Health] = ()


@dataclass(frozen=True)
class ListedJob:
    job: Job
    last_run: Row | None
    health: Health


@dataclass(frozen=True)
class JobVersion:
    job: Job
    # None for a job's first version, and where the one before has expired.
    before: Job | None


def list_jobs(
    context: QueryContext, wanted: JobFilter, limit: int, cursor: str | None
) -> Page[ListedJob]:
    """In order of tenant and id."""
    where = [context.scope, expressions.job_is_kept(context.retention), has_labels(wanted.labels)]
    where.append("j.status IN %(statuses)s" if wanted.statuses else "j.status != 'deleted'")
    where.append(has_health(context, wanted.healths))
    if wanted.text:
        where.append(
            "(positionCaseInsensitive(j.job_id, %(text)s)"
            " OR positionCaseInsensitiveUTF8(j.description, %(text)s))"
        )
    last_tenant, last_id = decode_cursor(cursor, tuple[str, str]) if cursor else ("", "")
    where.append(
        "(j.tenant > %(last_tenant)s OR j.tenant = %(last_tenant)s AND j.job_id > %(last_id)s)"
    )
    rows = context.rows(
        f"SELECT state FROM job_states AS j FINAL WHERE {' AND '.join(where)}"
        f" ORDER BY tenant, job_id LIMIT {limit + 1}",
        statuses=list(wanted.statuses),
        labels=list(wanted.labels),
        text=wanted.text,
        last_tenant=last_tenant,
        last_id=last_id,
    )
    jobs = page([job_of(row["state"]) for row in rows], limit, lambda job: (job.tenant, job.id))
    by_key = {(job.tenant, job.id): job for job in under_their_calendars(context, jobs.items)}
    runs = last_runs(context, list(by_key))
    if len(wanted.healths) == 1:
        healths = dict.fromkeys(by_key, wanted.healths[0])
    else:
        healths = healths_of(context, list(by_key))
    listed = [ListedJob(job, _own(job, runs.get(key)), healths[key]) for key, job in by_key.items()]
    return Page(listed, jobs.next_cursor)


def list_versions(
    context: QueryContext, job_id: str, limit: int, cursor: str | None
) -> Page[JobVersion]:
    """Newest first, through every life that the id has had."""
    older = "true"
    if cursor:
        created_at, version = decode_cursor(cursor, tuple[CursorInstant, CursorInstant])
        older = f"(toUnixTimestamp64Milli(created_at), version) < ({created_at}, {version})"
    rows = context.rows(
        f"SELECT state FROM job_versions FINAL WHERE {context.scope} AND job_id = %(job_id)s"
        f" AND {older} ORDER BY rank DESC LIMIT {limit + 1}",
        job_id=job_id,
    )
    jobs = [job_of(row["state"]) for row in rows]
    by_rank = {(job.created_at, job.version): job for job in jobs}
    versions = [JobVersion(job, by_rank.get((job.created_at, job.version - 1))) for job in jobs]
    return page(versions, limit, lambda found: (found.job.created_at, found.job.version))


def jobs_by_key(context: QueryContext, keys: Sequence[tuple[str, str]]) -> list[Job]:
    """Those of these tenants' jobs that are active."""
    rows = context.rows(
        "SELECT state FROM job_states FINAL"
        " WHERE (tenant, job_id) IN %(keys)s AND status = 'active'",
        keys=list(keys),
    )
    return under_their_calendars(context, [job_of(row["state"]) for row in rows])


def _own(job: Job, run: Row | None) -> Row | None:
    """Not a run of the deleted job that had this id before."""
    ended_at = run and run["ended_at"]
    return None if ended_at and ended_at < format_instant(job.created_at) else run
