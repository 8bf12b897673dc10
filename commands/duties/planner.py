"""The planner stages each job's runs ahead of their time, and ends timed pauses."""

from collections import Counter
from functools import partial
from time import monotonic

from commands.fairness.quotas import take_fairly
from commands.locked_jobs import LockedJobs
from commands.ports import PLAN_LANE, Session, Share, Store
from commands.transactions import transact
from domain.job_runs import backlog, planning
from domain.job_runs.locked_job import LockedJob
from domain.times import SECOND, Duration, Instant

_MAX_JOBS = 500
_MAX_HEADS = 100
# A pass stops once it has this many runs to stage, since reports on its jobs wait for its locks.
_MAX_RUNS = 1500
# Visiting a tenant costs as much as staging two runs. So when only a few of its jobs are due to be
# planned, some of those that come next are planned with them.
_FEW_JOBS, _EARLY_JOBS = 3, 10
# A transaction that adds a head normally commits within this time.
_COMMIT_DELAY: Duration = 5 * SECOND
_BETWEEN_FULL_SCANS: Duration = 10 * SECOND
# The planner counts as busy for this long after a pass that left work over.
_BUSY_SECONDS = 0.5


class Planner:
    """Runs the planner's passes in one cell.

    Each pass scans the heads from about when the planner last caught up, because earlier ones are
    dead rows. Now and then it scans from the beginning, to find a head that was committed late.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._caught_up_at: Instant = 0
        self._full_scan_at: Instant = 0
        self._busy_until = 0.0

    def plan(self) -> bool:
        """Runs one pass. Returns whether more is waiting."""
        with self._store.session() as session:
            now = session.present().now
            if abs(now - self._full_scan_at) > _BETWEEN_FULL_SCANS:
                self._caught_up_at, self._full_scan_at = 0, now
            since = max(self._caught_up_at - _COMMIT_DELAY, 0)
            has_work = bool(session.heads.due(PLAN_LANE, 1, since))
        more = has_work and plan(self._store, since)
        if more:
            self._busy_until = monotonic() + _BUSY_SECONDS
        else:
            self._caught_up_at = now
        return more

    def is_busy(self) -> bool:
        """Returns whether a pass has just left work for the next one."""
        return monotonic() <= self._busy_until


def plan(store: Store, since: Instant = 0) -> bool:
    """Stages runs in one transaction, for the tenants whose heads are due at `since` or later.

    Returns whether more is waiting.
    """
    return transact(store, partial(_plan, since=since))


def _plan(session: Session, since: Instant) -> bool:
    # Planners that work side by side take different tenants, unless there are no others.
    due = partial(session.heads.due, PLAN_LANE, _MAX_HEADS, since)
    heads = due(lock=True) or due()
    now = session.present().now
    offers = [Share(lane, _MAX_JOBS, head.ready_at, now) for lane, head in heads.items()]
    jobs, served = take_fairly(offers, _MAX_JOBS, session.jobs.lock_to_plan, lambda job: job[0])
    is_full = len(jobs) > _MAX_JOBS // 2 or len(heads) > _MAX_HEADS // 4
    counts = Counter(lane for lane, _, _ in jobs)
    if sparse := [lane for lane, count in counts.items() if count <= _FEW_JOBS]:
        soon = [Share(lane, _EARLY_JOBS, now + 1, now + planning.MAX_EARLY) for lane in sparse]
        jobs += session.jobs.lock_to_plan(soon, len(soon) * _EARLY_JOBS)
    # Loading a job ends its pause, if that is over.
    locked_jobs = LockedJobs(
        session, {stream: cursor for _, stream, cursor in jobs}, for_a_duty=True
    )
    is_stepping = _stage(session, locked_jobs)
    locked_jobs.save()
    session.heads.rotate({lane: heads[lane] for lane in served})
    return is_full or is_stepping


def _stage(session: Session, locked_jobs: LockedJobs) -> bool:
    """Stages the locked jobs' next runs. Returns whether a job must be visited again at once."""
    now, probes = locked_jobs.now, {}

    def probe(locked_job: LockedJob) -> None:
        probes[locked_job] = backlog.cursor_probes(locked_job, now)

    locked_jobs.for_each(probe)
    found = session.runs.read([id for pair in probes.values() for id in pair if id])
    open_runs = {run.id: run for run in found}
    behind = sum(backlog.is_behind(locked_job, now) for locked_job in locked_jobs)
    runs_per_job, wanted = max(_MAX_RUNS // max(behind, 1), 1), 0

    def plan_job(locked_job: LockedJob) -> None:
        nonlocal wanted
        if wanted < _MAX_RUNS:
            backlog.plan(
                locked_job, probes[locked_job], open_runs, runs_per_job, locked_jobs.present
            )
            wanted += len(locked_job.to_stage)

    # Small tenants go first, so that any jobs left for the next pass belong to a large one.
    sizes = Counter(locked_job.job.tenant for locked_job in locked_jobs)
    locked_jobs.for_each(
        plan_job, sorted(locked_jobs, key=lambda locked_job: sizes[locked_job.job.tenant])
    )
    return wanted >= _MAX_RUNS or any(locked_job.plan_again_at == now for locked_job in locked_jobs)
