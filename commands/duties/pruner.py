"""The pruner deletes runs and jobs that ended longer ago than the store remembers."""

from collections.abc import Sequence
from functools import partial

from commands.ports import Session, Store
from commands.transactions import transact
from domain.ids import FIRST_ID, first_run_id
from domain.job_runs import planning
from domain.run.run import Run, streams_of
from domain.times import HOUR, MINUTE, Duration, Instant

_RUNS = 1000
_JOBS = 250
_KEYS = 2000
# A transaction takes its time a moment before its outbox row does.
_MARGIN: Duration = MINUTE


class Pruner:
    """Walks the runs in the order of their ids, a little behind the edge of memory.

    Some are not ready when it passes, so now and then it starts again from the oldest.
    """

    def __init__(self, store: Store, memory: Duration) -> None:
        self._store = store
        self._memory = memory
        self._after = FIRST_ID
        self._began_at: Instant = 0

    def prune(self) -> bool:
        """One pass. True if more is waiting."""
        with self._store.session() as session:
            now = session.present().now
            edge = _edge(session, now - self._memory)
            before = first_run_id(edge - min(HOUR, self._memory // 8))
            runs = session.repository.runs_between(self._after, before, _RUNS)
            jobs = session.archive.jobs_ended_before(edge, _JOBS)
            keys = session.keys.delete_uses(now - self._memory, _KEYS)
        ended = [run for run in runs if _ended_before(run.ended_at, edge)]
        if ended:
            transact(self._store, partial(_forget_runs, runs=ended))
        forgotten = transact(self._store, partial(_forget_jobs, streams=jobs, edge=edge))
        if runs:
            self._after = runs[-1].id
        if len(runs) < _RUNS and now - self._began_at > self._memory // 2:
            self._after, self._began_at = FIRST_ID, now
        return len(runs) == _RUNS or forgotten > _JOBS // 2 or keys == _KEYS


def _edge(session: Session, edge: Instant) -> Instant:
    """Nothing leaves before the read side has it."""
    unrelayed_since = session.archive.unrelayed_since()
    return edge if unrelayed_since is None else min(edge, unrelayed_since - _MARGIN)


def _ended_before(ended_at: Instant | None, edge: Instant) -> bool:
    return ended_at is not None and ended_at < edge


def _forget_runs(session: Session, runs: Sequence[Run]) -> None:
    # A move copies what is added, and would not learn of what is deleted.
    runs = [run for run in runs if run.tenant not in session.fence.moving]
    cursors = session.jobs.lock(streams_of(runs))
    jobs = session.jobs.read(cursors)
    gone = []
    for run in runs:
        job = jobs.get(stream := run.job_stream)
        if not job or not planning.is_needed_for_cursor(run, job, cursors[stream]):
            gone.append(run)
    session.archive.delete_runs(gone)


def _forget_jobs(session: Session, streams: Sequence[str], edge: Instant) -> int:
    jobs = session.jobs.read(session.jobs.lock(streams))
    jobs = {s: job for s, job in jobs.items() if job.tenant not in session.fence.moving}
    busy = session.runs.with_open_runs(jobs)
    gone = [s for s, job in jobs.items() if _ended_before(job.ended_at, edge) and s not in busy]
    session.archive.delete_jobs(gone)
    return len(gone)
