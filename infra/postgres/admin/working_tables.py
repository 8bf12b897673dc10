"""Rebuilds the working tables from the events. Writers wait until it is done."""

from collections.abc import Iterator

from domain.ids import FIRST_ID, FIRST_JOB_STREAM, FIRST_TENANT_STREAM, LAST_ID, first_run_id
from domain.job.job import Job
from domain.job_runs import planning
from domain.run import attempting
from domain.run.run import Run, streams_of
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore

TABLES = (
    "tenants",
    "jobs",
    "job_cursors",
    "open_runs",
    "dead_letters",
    "idempotency_keys",
    "throttles",
    "throttled_jobs",
    "superseded_versions",
    "calendars",
    "calendar_jobs",
)

_PAGE = 5000


def rebuild(store: PostgresStore) -> None:
    """Empties the working tables and fills them again from the events, in one transaction."""
    with store.transaction() as session:
        session.set_statement_timeout(None)
        session.sql(f"LOCK heads, {', '.join(TABLES)}")
        meters = session.limiters.all_meters()
        session.sql(f"TRUNCATE heads, {', '.join(TABLES)}")
        for events in session.repository.replay(FIRST_TENANT_STREAM, LAST_ID, _PAGE):
            session.apply(events)
        for events in session.repository.replay(first_run_id(0), FIRST_TENANT_STREAM, _PAGE):
            session.apply(events)
        # Cursors are derived from the runs' latest versions. That takes a second pass, since a page
        # of events may end in the middle of a run's stream.
        deciding: dict[str, list[Run]] = {}
        after = FIRST_ID
        while runs := session.repository.runs_between(after, FIRST_TENANT_STREAM, _PAGE):
            after = runs[-1].id
            jobs = session.jobs.read(streams_of(runs))
            for run in runs:
                if job := jobs.get(stream := run.job_stream):
                    found = planning.cursor_source_runs(job, [*deciding.get(stream, ()), run])
                    deciding[stream] = [run for run in found if run]
            _renew_workers_leases(session, runs)
        for page in _jobs(session):
            session.jobs.set_cursors(
                [(job, planning.rebuilt_cursor(job, deciding.get(job.stream, ()))) for job in page]
            )
        # No event records rate meters or sweeps. So the meters are put back, and sweeps start over.
        session.limiters.set_meters(meters)
        session.sweeps.request_for_all()


def _renew_workers_leases(session: PostgresSession, runs: list[Run]) -> None:
    """Extends workers' claims as a heartbeat would, since no event records their heartbeats."""
    now = session.present().now
    session.runs.renew(
        {
            run.id: max(until, run.claim.expires_at)
            for run in runs
            if run.claim and (until := attempting.renewed_until(run, now))
        }
    )


def _jobs(session: PostgresSession) -> Iterator[list[Job]]:
    after = FIRST_JOB_STREAM
    while page := session.jobs.page(None, after, _PAGE):
        after = page[-1].stream
        yield page
