"""Occurrences that are due and have no run yet: those behind a job's cursor, and in stretches."""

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

_JOBS = 250


def count_claimable(store: Store) -> tuple[int, Instant | None]:
    """How many wait for nothing but a holder, and when the oldest fell due."""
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
    """Gives the number of occurrences that match."""
    if filter.trigger not in (None, "schedule", "catch_up"):
        return 0
    count = 0
    for page in _pages(store, filter.tenant, filter.job_id):
        if dry_run:
            with store.session() as session:
                locked_jobs, present = _read(session, page)
            count += sum(
                stretches.length(r) for a in locked_jobs for r in _matching(a, filter, present)
            )
        else:
            count += transact(store, partial(_cancel, page=page, filter=filter, key=key))
    return count


# Some jobs' streams, each with the ids of the job's stretches.
_Page = Sequence[tuple[str, list[str]]]


def _pages(store: Store, tenant: str | None, job_id: str | None = None) -> list[_Page]:
    with store.session() as session:
        jobs: dict[str, list[str]] = {stream: [] for stream in session.jobs.behind(tenant)}
        jobs |= session.runs.stretch_ids(tenant)
    if tenant is not None and job_id is not None:
        wanted = job_stream(tenant, job_id)
        jobs = {wanted: jobs[wanted]} if wanted in jobs else {}
    return list(chunks(list(jobs.items()), _JOBS))


def _read(session: Session, page: _Page) -> tuple[list[LockedJob], Present]:
    """Unlocked agendas that are never saved, with all that is unstaged in stretches."""
    cursors = session.jobs.cursors([stream for stream, _ in page])
    locked_jobs = {s: LockedJob(job, cursors[s]) for s, job in session.jobs.read(cursors).items()}
    for run in session.runs.read([id for _, ids in page for id in ids]):
        if locked_job := locked_jobs.get(run.job_stream):
            locked_job.runs[run.id] = run
    present = session.present()
    for locked_job in locked_jobs.values():
        _set_aside(locked_job, present.now)
    return list(locked_jobs.values()), present


def _cancel(session: Session, page: _Page, filter: RunFilter, key: RequestKey | None) -> int:
    locked_jobs = LockedJobs.lock(session, [stream for stream, _ in page])
    locked = [id for stream, ids in page if locked_jobs.has_locked(stream) for id in ids]
    locked_jobs.load(session.runs.lock(locked))
    count = 0
    for locked_job in locked_jobs:
        if _is_of(locked_job, filter):
            _set_aside(locked_job, locked_jobs.now)
        for run in _matching(locked_job, filter, locked_jobs.present):
            count += stretches.length(run)
            locked_jobs.changed_under(key, [run.id])
            locked_job.record(lifecycle.cancel(run, locked_jobs.now))
    locked_jobs.save()
    return count


def _set_aside(locked_job: LockedJob, now: Instant) -> None:
    planning.move_due_to_stretch(locked_job, now)
    reconciling.stage_new_runs(locked_job, {})


def _is_of(locked_job: LockedJob, filter: RunFilter) -> bool:
    return filter.job_id in (None, locked_job.job.id) and filter.matches_job(locked_job.job)


def _matching(locked_job: LockedJob, filter: RunFilter, present: Present) -> list[Run]:
    """Cuts the stretches in hand where the filter does, and gives the parts that match."""
    job, found = locked_job.job, []
    for run in stretches.loaded_stretches(locked_job) if _is_of(locked_job, filter) else ():
        bounds = [bound for bound in (filter.start, filter.end) if bound is not None]
        if filter.trigger:
            bounds += stretches.outage_bounds(run, job, present)
        for part in stretches.split(locked_job, run, bounds):
            trigger = "catch_up" if stretches.is_catch_up(part, job, present) else "schedule"
            if filter.trigger in (None, trigger) and filter.covers(part.scheduled_at):
                found.append(part)
    return found
