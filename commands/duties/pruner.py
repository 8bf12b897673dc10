"""The pruner deletes from Postgres the ended runs and jobs, and the versions, that have expired."""

from collections.abc import Sequence
from functools import partial

from commands.ports import Session, Store
from commands.transactions import transact
from domain.ids import FIRST_ID, first_run_id
from domain.job_runs import planning
from domain.run.run import Run, streams_of
from domain.times import HOUR, MINUTE, Duration, Instant

_MAX_RUNS = 1000
_MAX_JOBS = 250
_MAX_KEYS = 2000
_MAX_VERSIONS = 250
# A transaction reads the clock for its events slightly before its outbox row is stamped.
_MARGIN: Duration = MINUTE


class Pruner:
    """Runs the pruner's passes in one cell.

    It walks the runs in the order of their ids, which is that of their times, up to shortly before
    the retention period begins. Some cannot be deleted yet when it passes them, so now and then it
    starts again from the oldest.

    `retention` is how long ended runs and jobs are kept, and `history` how long superseded versions
    of jobs are. If `history` is None, the value that is stored in the cell applies.
    """

    def __init__(self, store: Store, retention: Duration, history: Duration | None = None) -> None:
        self._store = store
        self._retention = retention
        self._history = history
        self._after = FIRST_ID
        self._began_at: Instant = 0

    def prune(self) -> bool:
        """Runs one pass. Returns whether more is waiting."""
        with self._store.session() as session:
            now = session.present().now
            cutoff = _cutoff(session, now - self._retention)
            before = first_run_id(cutoff - min(HOUR, self._retention // 8))
            runs = session.repository.runs_between(self._after, before, _MAX_RUNS)
            jobs = session.archive.jobs_ended_before(cutoff, _MAX_JOBS)
            keys = session.keys.delete_uses(now - self._retention, _MAX_KEYS)
            superseded = _cutoff(session, now - (self._history or session.versions.retention()))
        ended = [run for run in runs if _ended_before(run.ended_at, cutoff)]
        if ended:
            transact(self._store, partial(_forget_runs, runs=ended))
        forgotten = transact(self._store, partial(_forget_jobs, streams=jobs, cutoff=cutoff))
        versions = transact(
            self._store,
            lambda session: session.versions.delete_expired(superseded, cutoff, _MAX_VERSIONS),
        )
        if runs:
            self._after = runs[-1].id
        if len(runs) < _MAX_RUNS and now - self._began_at > self._retention // 2:
            self._after, self._began_at = FIRST_ID, now
        return (
            len(runs) == _MAX_RUNS
            or forgotten > _MAX_JOBS // 2
            or keys == _MAX_KEYS
            or versions >= _MAX_VERSIONS
        )


def _cutoff(session: Session, cutoff: Instant) -> Instant:
    """Moves the cutoff back before the oldest outbox row, so that only relayed events go."""
    unrelayed_since = session.archive.unrelayed_since()
    return cutoff if unrelayed_since is None else min(cutoff, unrelayed_since - _MARGIN)


def _ended_before(ended_at: Instant | None, cutoff: Instant) -> bool:
    return ended_at is not None and ended_at < cutoff


def _forget_runs(session: Session, runs: Sequence[Run]) -> None:
    # A moving tenant is not pruned, because a move notices only new events and no deletions.
    runs = [run for run in runs if run.tenant not in session.fence.moving]
    cursors = session.jobs.lock(streams_of(runs))
    jobs = session.jobs.read(cursors)
    gone, kept = [], []
    for run in runs:
        job = jobs.get(stream := run.job_stream)
        if job and planning.is_needed_for_cursor(run, job, cursors[stream]):
            kept.append(run)
        else:
            gone.append(run)
    session.archive.delete_runs(gone)
    session.archive.delete_own_payloads(kept)


def _forget_jobs(session: Session, streams: Sequence[str], cutoff: Instant) -> int:
    jobs = session.jobs.read(session.jobs.lock(streams))
    jobs = {s: job for s, job in jobs.items() if job.tenant not in session.fence.moving}
    busy = session.runs.with_open_runs(jobs)
    gone = [s for s, job in jobs.items() if _ended_before(job.ended_at, cutoff) and s not in busy]
    session.archive.delete_jobs(gone)
    return len(gone)
