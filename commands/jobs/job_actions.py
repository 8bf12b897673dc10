"""The commands that pause, resume and delete jobs, singly or by filter."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from commands import idempotency
from commands.jobs.job_writes import no_such_job, read_job
from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.requests import JobAction, JobFilter, Precondition, Written
from commands.runs.revocation import revoke_job_claims
from commands.transactions import chunks, transact
from domain.ids import FIRST_ID, job_stream
from domain.job import lifecycle
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.job.pause import INDEFINITE, PauseTerms
from domain.request_key import RequestKey
from domain.times import Instant

_PAGE = 2000
_CHUNK = 250


class _Changed(NamedTuple):
    """The result of one transaction of an action by filter."""

    changed: int
    # The changed jobs of which not every open run was locked.
    partly_locked: list[Job]
    # The jobs that another transaction had locked, and that must be tried again.
    busy: list[Job]


def change_job(
    store: Store,
    tenant: str,
    job_id: str,
    action: JobAction,
    precondition: Precondition,
    dry_run: bool,
    key: RequestKey | None = None,
    by: str | None = None,
    terms: PauseTerms = INDEFINITE,
) -> Written | None:
    """Pauses, resumes or deletes one job. Returns the job as it then is, or None for a delete.

    `terms` are those of a pause. They replace the terms of one that is in progress.
    """
    partly_locked: list[Job] = []

    def work(session: Session) -> Written | None:
        stream = job_stream(tenant, job_id)
        locked_jobs = LockedJobs.lock(session, [stream])
        if idempotency.changes_made(session, key):
            return (
                None if action == "delete" else read_job(session, tenant, job_id, locked_jobs.now)
            )
        if action == "delete" and locked_jobs.is_unreadable(stream):
            locked_jobs.salvage(_salvaged(session, tenant, job_id))
        locked_job = locked_jobs.get_for_request(stream)
        if locked_job is None or locked_job.job.status == "deleted":
            if action != "delete":
                raise no_such_job(job_id)
            precondition.check(None)
            return None
        precondition.check(locked_job.stored)
        terms.check(locked_jobs.now)
        event = _decide(locked_job.job, action, terms, locked_jobs.now)
        if event and not dry_run:
            locked_jobs.attach_key(key, [stream])
            locked_jobs.change([(locked_job, lifecycle.requested_by(event, by))])
        # Loading the job may have ended its pause, and the answer must show a stored version.
        if locked_job.events:
            locked_jobs.save()
            partly_locked[:] = locked_jobs.partly_locked
        if action == "delete":
            return None
        job = event.job if event and dry_run else locked_job.job
        payload = read_job(session, tenant, job_id, locked_jobs.now).payload
        return Written(job, payload, False, job.next_run_at(locked_jobs.now))

    written = transact(store, work)
    revoke_job_claims(store, partly_locked)
    return written


def change_jobs(
    store: Store,
    filter: JobFilter,
    action: JobAction,
    dry_run: bool,
    key: RequestKey | None = None,
    by: str | None = None,
    terms: PauseTerms = INDEFINITE,
) -> int:
    """Pauses, resumes or deletes the jobs that match, in many short transactions.

    Returns how many jobs were changed, including by earlier tries with this key. If it is
    interrupted, sending it again finishes the work. `terms` are those of a pause.
    """
    count = idempotency.changes_so_far(store, key)
    with store.session() as session:
        now = session.present().now
    if not count:
        terms.check(now)
    for page in _pages(store, filter, salvage=action == "delete"):
        # A job whose pause is over resumes as soon as it is locked.
        page = [replace(j, status="active") if j.pause_terms.is_over(now) else j for j in page]
        jobs = [
            job for job in page if filter.matches(job) and _decide_in_bulk(job, action, terms, 0)
        ]
        if dry_run:
            count += len(jobs)
            continue
        partly_locked: list[Job] = []
        # Jobs that others have locked come last. Waiting for one after another, while the planner
        # moves on to the next, could outlast a statement's timeout.
        for wait in (False, False, True):
            busy: list[Job] = []
            for chunk in chunks(jobs, _CHUNK):
                done = transact(
                    store,
                    partial(
                        _change,
                        jobs=chunk,
                        filter=filter,
                        action=action,
                        key=key,
                        by=by,
                        terms=terms,
                        wait=wait,
                    ),
                )
                count += done.changed
                partly_locked += done.partly_locked
                busy += done.busy
            jobs = busy
        revoke_job_claims(store, partly_locked)
    # The count is read again, since an earlier try may have been running beside this one.
    return idempotency.changes_so_far(store, key) if key and not dry_run else count


def _pages(store: Store, filter: JobFilter, *, salvage: bool) -> Iterator[list[Job]]:
    """Yields pages of the jobs that may match. With `salvage`, unreadable jobs are included."""
    if filter.tenant is not None and filter.ids is not None:
        ids = {job_stream(filter.tenant, id): id for id in filter.ids}
        with store.session() as session:
            jobs = session.jobs.read(ids)
            for stream in session.jobs.existing(ids.keys() - jobs.keys()) if salvage else ():
                jobs[stream] = _salvaged(session, filter.tenant, ids[stream])
        yield list(jobs.values())
        return
    after = FIRST_ID
    while True:
        with store.session() as session:
            page = session.jobs.page(filter.tenant, after, _PAGE, salvage=salvage)
        if not page:
            return
        yield page
        after = page[-1].stream


def _change(
    session: Session,
    jobs: Sequence[Job],
    filter: JobFilter,
    action: JobAction,
    key: RequestKey | None,
    by: str | None,
    terms: PauseTerms,
    wait: bool,
) -> _Changed:
    streams = [job.stream for job in jobs]
    locked_jobs = LockedJobs(session, session.jobs.lock(streams, wait=wait))
    done = idempotency.already_changed(session, key, streams)
    for job in jobs:
        if action == "delete" and locked_jobs.is_unreadable(job.stream):
            locked_jobs.salvage(_salvaged(session, job.tenant, job.id))
    changes = [
        (locked_job, lifecycle.requested_by(event, by))
        for locked_job in locked_jobs
        if locked_job.job.stream not in done
        and filter.matches(locked_job.job)
        and (event := _decide_in_bulk(locked_job.job, action, terms, locked_jobs.now))
    ]
    locked_jobs.attach_key(key, [locked_job.job.stream for locked_job, _ in changes])
    locked_jobs.change(changes)
    locked_jobs.save()
    busy = [job for job in jobs if not locked_jobs.has_locked(job.stream)]
    return _Changed(len(changes), locked_jobs.partly_locked, busy)


def _salvaged(session: Session, tenant: str, job_id: str) -> Job:
    """Returns the state with which an unreadable job is deleted: its last readable, or a dummy."""
    job, version = session.repository.salvage_job(job_stream(tenant, job_id))
    # A job that was already deleted is deleted again, which rewrites its unreadable row.
    return (
        job if job and job.status != "deleted" else lifecycle.placeholder(tenant, job_id, version)
    )


def _decide_in_bulk(
    job: Job, action: JobAction, terms: PauseTerms, now: Instant
) -> JobEvent | None:
    """A pause by filter leaves a paused job as it is, and stops if its end comes meanwhile."""
    if action == "pause" and (job.status == "paused" or terms.is_over(now)):
        return None
    return _decide(job, action, terms, now)


def _decide(job: Job, action: JobAction, terms: PauseTerms, now: Instant) -> JobEvent | None:
    if action == "pause":
        return lifecycle.pause(job, "requested", now, terms)
    return lifecycle.resume(job, now) if action == "resume" else lifecycle.delete(job, now)
