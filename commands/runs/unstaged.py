"""Counts and cancels due occurrences that have no runs yet: behind a cursor, or in a stretch."""

from collections.abc import Sequence
from functools import partial

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.requests import RunFilter
from commands.transactions import chunks, transact
from domain.ids import job_stream
from domain.job_runs import planning, reconciling, stretches
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.request_key import RequestKey
from domain.run import lifecycle
from domain.run.run import Run
from domain.times import Instant

_JOBS_PER_PAGE = 250


def count_claimable(store: Store) -> tuple[int, Instant | None]:
    """Returns how many occurrences without runs could start now, and when the oldest fell due.

    Those of paused jobs and of jobs with an overlap policy are left out.
    """
    count, times = 0, []
    for page in _pages(store, None):
        with store.session() as session:
            locked_jobs, _ = _read(session, page)
        for locked_job in locked_jobs:
            if locked_job.job.status == "active" and locked_job.job.definition.overlap == "allow":
                runs = stretches.loaded_stretches(locked_job)
                count += sum(map(stretches.length, runs))
                times += [run.due_at for run in runs]
    return count, min(times, default=None)


def cancel(store: Store, filter: RunFilter, dry_run: bool, key: RequestKey | None) -> int:
    """Cancels the occurrences without runs that match the filter, and returns their number."""
    if filter.trigger not in (None, "schedule", "catch_up"):
        return 0
    count = 0
    for page in _pages(store, filter.tenant, filter.job_id):
        if dry_run:
            with store.session() as session:
                locked_jobs, present = _read(session, page)
            count += sum(
                stretches.length(run)
                for locked_job in locked_jobs
                for run in _matching(locked_job, filter, present)
            )
        else:
            count += transact(store, partial(_cancel, page=page, filter=filter, key=key))
    return count


# A page is the stream ids of some jobs, each with the ids of that job's stretches.
_Page = Sequence[tuple[str, list[str]]]


def _pages(store: Store, tenant: str | None, job_id: str | None = None) -> list[_Page]:
    """Returns pages of the jobs that may have due occurrences without runs."""
    with store.session() as session:
        jobs: dict[str, list[str]] = {stream: [] for stream in session.jobs.behind(tenant)}
        jobs |= session.runs.stretch_ids(tenant)
    if tenant is not None and job_id is not None:
        wanted = job_stream(tenant, job_id)
        jobs = {wanted: jobs[wanted]} if wanted in jobs else {}
    return list(chunks(list(jobs.items()), _JOBS_PER_PAGE))


def _read(session: Session, page: _Page) -> tuple[list[LockedJob], Present]:
    """Reads a page of jobs without locks, and puts their due occurrences into stretches.

    That happens in memory only. The result must never be saved.
    """
    cursors = session.jobs.cursors([stream for stream, _ in page])
    locked_jobs = {s: LockedJob(job, cursors[s]) for s, job in session.jobs.read(cursors).items()}
    for run in session.runs.read([id for _, ids in page for id in ids]):
        if locked_job := locked_jobs.get(run.job_stream):
            locked_job.runs[run.id] = run
    present = session.present()
    for locked_job in locked_jobs.values():
        _stretch_due_occurrences(locked_job, present.now)
    return list(locked_jobs.values()), present


def _cancel(session: Session, page: _Page, filter: RunFilter, key: RequestKey | None) -> int:
    locked_jobs = LockedJobs.lock(session, [stream for stream, _ in page])
    locked = [id for stream, ids in page if locked_jobs.has_locked(stream) for id in ids]
    locked_jobs.load(session.runs.lock(locked))
    count = 0
    for locked_job in locked_jobs:
        if _job_matches(locked_job, filter):
            _stretch_due_occurrences(locked_job, locked_jobs.now)
        for run in _matching(locked_job, filter, locked_jobs.present):
            count += stretches.length(run)
            locked_jobs.attach_key(key, [run.id])
            locked_job.record(lifecycle.cancel(run, locked_jobs.now))
    locked_jobs.save()
    return count


def _stretch_due_occurrences(locked_job: LockedJob, now: Instant) -> None:
    planning.move_due_to_stretch(locked_job, now)
    reconciling.stage_new_runs(locked_job, {})


def _job_matches(locked_job: LockedJob, filter: RunFilter) -> bool:
    return filter.job_id in (None, locked_job.job.id) and filter.matches_job(locked_job.job)


def _matching(locked_job: LockedJob, filter: RunFilter, present: Present) -> list[Run]:
    """Splits the job's loaded stretches at the filter's bounds, and returns the matching parts."""
    job, found = locked_job.job, []
    for run in stretches.loaded_stretches(locked_job) if _job_matches(locked_job, filter) else ():
        bounds = [bound for bound in (filter.start, filter.end) if bound is not None]
        if filter.trigger:
            bounds += stretches.outage_bounds(run, job, present)
        for part in stretches.split(locked_job, run, bounds):
            trigger = "catch_up" if stretches.is_catch_up(part, job, present) else "schedule"
            if filter.trigger in (None, trigger) and filter.covers(part.scheduled_at):
                found.append(part)
    return found
