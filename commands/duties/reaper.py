"""The reaper takes back what dead nodes held, and acts on runs whose time is up."""

from collections.abc import Sequence
from functools import partial

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.runs.outcomes import end_attempt
from commands.transactions import chunks, transact
from domain.run import attempting
from domain.run.run import Run, streams_of
from domain.times import Duration, Instant

_CHUNK = 500


def reap_leases(store: Store) -> int:
    """One pass. Gives the number of leases that it found expired."""
    with store.session() as session:
        expired, dead = session.leases.reap()
    for lease, mark in dead.items():
        _reap(store, lease, mark)
    return expired


def follows_an_outage(store: Store, within: Duration) -> bool:
    """If so, a silent worker may have had no node to send its heartbeats and reports to."""
    with store.session() as session:
        present = session.present()
    if present.silent_since is not None:
        return True
    return any(present.now < outage.ended + within for outage in present.outages)


def review_runs(store: Store, *, running_too: bool) -> bool:
    """One pass over expired runs, silent workers and overlap. True if more is waiting."""
    with store.session() as session:
        runs = session.runs.to_review(_CHUNK, running_too=running_too)
    return bool(runs) and transact(store, partial(_review, runs=runs)) > _CHUNK // 2


def reconcile_runs(store: Store, runs: Sequence[Run]) -> None:
    """Settle the runs that a claim had to pass over."""

    def work(session: Session) -> None:
        locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
        locked_jobs.lock_runs(runs)
        locked_jobs.save()

    transact(store, work)


def _reap(store: Store, lease: int, mark: Instant) -> None:
    with store.session() as session:
        held = session.runs.claimed_under(lease)
    runs = [run for run in held if attempting.is_orphaned(run, lease, mark)]
    runs.sort(key=lambda run: run.ready_at)
    done = [
        transact(store, partial(_take_over, runs=chunk, lease=lease, mark=mark))
        for chunk in chunks(runs, _CHUNK)
    ]
    if all(done):
        with store.session() as session:
            session.leases.delete(lease)


def _take_over(session: Session, runs: Sequence[Run], lease: int, mark: Instant) -> bool:
    locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
    for id, locked_job in locked_jobs.lock_runs(runs).items():
        run = locked_job.runs[id]
        if not attempting.is_orphaned(run, lease, mark):
            continue
        if attempting.is_undispatched(run, mark):
            locked_job.record(attempting.revoke(run, locked_jobs.now))
        else:
            end_attempt(locked_job, run, attempting.LOST, None, locked_jobs.now)
    locked_jobs.save()
    return all(locked_jobs.has_locked(run.job_stream) for run in runs)


def _review(session: Session, runs: Sequence[Run]) -> int:
    locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
    # Locked only if the time is still up: a heartbeat may have come since.
    owners = locked_jobs.lock_runs(runs, review_by=locked_jobs.now)
    locked_jobs.revoke_undispatched(locked_jobs)
    for id, locked_job in owners.items():
        run = locked_job.runs[id]
        if run.claim:
            result = attempting.result_of_expired_claim(run, locked_jobs.now)
            end_attempt(locked_job, run, result, None, locked_jobs.now)
    locked_jobs.save()
    return len(owners)
