"""The reaper recovers the claims of dead processes, and acts on runs that are due for review."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.runs.outcomes import end_attempt
from commands.transactions import chunks, transact
from domain.run import attempting
from domain.run.run import Run, streams_of
from domain.times import SECOND, Duration, Instant

_MAX_RUNS = 500
# A failure that is over sooner than this was one broken connection, and not an outage of Postgres.
_MIN_OUTAGE_SECONDS = 0.5


class Reaper:
    """Runs the reaper's passes in one cell, and grants a grace period after an outage of Postgres.

    Nobody can renew a lease or send a heartbeat while Postgres is unavailable. So for one lease
    after it returns, no lease is reaped and no running attempt is ended. Any thread may call the
    `note_` methods.
    """

    def __init__(
        self,
        store: Store,
        lease: Duration,
        count_expired_leases: Callable[[int], None],
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self._store = store
        self._lease = lease
        self._count_expired_leases = count_expired_leases
        self._clock = clock
        self._unavailable_since: float | None = None
        self._grace_ends = 0.0
        # No thread may find the outage over before its grace period has been set.
        self._lock = threading.Lock()

    def note_store_unavailable(self) -> None:
        with self._lock:
            if self._unavailable_since is None:
                self._unavailable_since = self._clock()

    def note_store_available(self) -> None:
        """Starts the grace period, if this ends an outage."""
        with self._lock:
            since, self._unavailable_since, now = self._unavailable_since, None, self._clock()
            if since is not None and now - since >= _MIN_OUTAGE_SECONDS:
                self._grace_ends = now + self._lease / SECOND

    def note_store_uptime(self, seconds: float) -> None:
        """Counts a grace period from Postgres's start, for an outage that this process missed."""
        with self._lock:
            grace_ends = self._clock() - seconds + self._lease / SECOND
            self._grace_ends = max(self._grace_ends, grace_ends)

    def reap(self) -> bool:
        """Runs one pass over expired leases and overdue runs. Returns whether more is waiting."""
        if self._clock() < self._grace_ends:
            return review_runs(self._store, running_too=False)
        self._count_expired_leases(reap_leases(self._store))
        return review_runs(self._store, running_too=not self._follows_scheduler_outage())

    def _follows_scheduler_outage(self) -> bool:
        """Returns whether workers may have had no node for their heartbeats in the last lease."""
        with self._store.session() as session:
            present = session.present()
        if present.silent_since is not None:
            return True
        return any(present.now < outage.ended + self._lease for outage in present.outages)


def reap_leases(store: Store) -> int:
    """Declares expired leases dead and recovers their claims. Returns how many had expired."""
    with store.session() as session:
        expired, dead = session.leases.reap()
    for lease, watermark in dead.items():
        _reap_lease(store, lease, watermark)
    return expired


def review_runs(store: Store, *, running_too: bool) -> bool:
    """Reconciles runs that are due for review. Returns whether more is waiting.

    Those are runs that have expired or wait for their job's slot, and with `running_too` the
    attempts that have timed out or whose workers have fallen silent.
    """
    with store.session() as session:
        runs = session.runs.to_review(_MAX_RUNS, running_too=running_too)
    return bool(runs) and transact(store, partial(_review, runs=runs)) > _MAX_RUNS // 2


def reconcile_runs(store: Store, runs: Sequence[Run]) -> None:
    """Reconciles the runs that a claim skipped because their job's rules must be applied first."""

    def work(session: Session) -> None:
        locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
        locked_jobs.lock_runs(runs)
        locked_jobs.save()

    transact(store, work)


def _reap_lease(store: Store, lease: int, watermark: Instant) -> None:
    """Recovers a dead lease's claims, and deletes the lease once none is left."""
    with store.session() as session:
        held = session.runs.claimed_under(lease)
    runs = [run for run in held if attempting.is_orphaned(run, lease, watermark)]
    runs.sort(key=lambda run: run.ready_at)
    done = [
        transact(store, partial(_recover_orphans, runs=chunk, lease=lease, watermark=watermark))
        for chunk in chunks(runs, _MAX_RUNS)
    ]
    if all(done):
        with store.session() as session:
            session.leases.delete(lease)


def _recover_orphans(session: Session, runs: Sequence[Run], lease: int, watermark: Instant) -> bool:
    """Revokes the undispatched claims and ends the dispatched ones as lost.

    Returns False if it had to skip a run whose job is locked.
    """
    locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
    for id, locked_job in locked_jobs.lock_runs(runs).items():
        run = locked_job.runs[id]
        if not attempting.is_orphaned(run, lease, watermark):
            continue
        if attempting.is_undispatched(run, watermark):
            locked_job.record(attempting.revoke(run, locked_jobs.now))
        else:
            end_attempt(locked_job, run, attempting.LOST, None, locked_jobs.now)
    locked_jobs.save()
    return all(locked_jobs.has_locked(run.job_stream) for run in runs)


def _review(session: Session, runs: Sequence[Run]) -> int:
    locked_jobs = LockedJobs.lock_available(session, streams_of(runs))
    # A run is locked only if it is still due for review: a heartbeat may have come since.
    reviewed = locked_jobs.lock_runs(runs, review_by=locked_jobs.now)
    locked_jobs.revoke_undispatched(locked_jobs)
    for id, locked_job in reviewed.items():
        run = locked_job.runs[id]
        if run.claim:
            result = attempting.result_of_expired_claim(run, locked_jobs.now)
            end_attempt(locked_job, run, result, None, locked_jobs.now)
    locked_jobs.save()
    return len(reviewed)
