"""The planner stages each job's runs ahead of their time."""

from collections import Counter
from functools import partial

from commands.fairness.quotas import take_fairly
from commands.locked_jobs import LockedJobs
from commands.ports import PLAN_LANE, Session, Share, Store
from commands.transactions import transact
from domain.job_runs import backlog, planning
from domain.job_runs.locked_job import LockedJob
from domain.times import SECOND, Duration, Instant

_ROOM = 500
_HEADS = 100
# A pass stops once it has so many runs to stage, since reports on its jobs wait for its locks.
_RUNS = 1500
# Visiting a tenant costs as much as staging two runs. So when only a few of its jobs are due to be
# planned, some of those that come next are planned with them.
_FEW, _EARLY_JOBS = 3, 10
# Longer than a transaction takes from adding a head to its commit, as a rule.
_SLACK: Duration = 5 * SECOND
_BETWEEN_FULL_SCANS: Duration = 10 * SECOND


class Planner:
    """Starts each pass near where it last caught up, since the heads before that are dead rows.

    Now and then it starts from the beginning, for a head that was committed late.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._caught_up_at: Instant = 0
        self._full_scan_at: Instant = 0

    def plan(self) -> bool:
        """One pass. True if more is waiting."""
        with self._store.session() as session:
            now = session.present().now
        if abs(now - self._full_scan_at) > _BETWEEN_FULL_SCANS:
            self._caught_up_at, self._full_scan_at = 0, now
        more = plan(self._store, max(self._caught_up_at - _SLACK, 0))
        if not more:
            self._caught_up_at = now
        return more


def plan(store: Store, since: Instant = 0) -> bool:
    """One pass, over the tenants whose turn came at `since` or later. True if more is waiting."""
    with store.session() as session:
        has_work = bool(session.heads.due(PLAN_LANE, 1, since))
    return has_work and transact(store, partial(_plan, since=since))


def _plan(session: Session, since: Instant) -> bool:
    # Planners that work side by side take different tenants, unless there are no others.
    due = partial(session.heads.due, PLAN_LANE, _HEADS, since)
    heads = due(lock=True) or due()
    now = session.present().now
    offers = [Share(lane, _ROOM, head.ready_at, now) for lane, head in heads.items()]
    jobs, served = take_fairly(offers, _ROOM, session.jobs.lock_to_plan, lambda job: job[0])
    is_full = len(jobs) > _ROOM // 2 or len(heads) > _HEADS // 4
    counts = Counter(lane for lane, _, _ in jobs)
    if sparse := [lane for lane, count in counts.items() if count <= _FEW]:
        soon = [Share(lane, _EARLY_JOBS, now + 1, now + planning.MAX_EARLY) for lane in sparse]
        jobs += session.jobs.lock_to_plan(soon, len(soon) * _EARLY_JOBS)
    locked_jobs = LockedJobs(
        session, {stream: cursor for _, stream, cursor in jobs}, for_a_duty=True
    )
    is_stepping = _stage(session, locked_jobs)
    locked_jobs.save()
    session.heads.rotate({lane: heads[lane] for lane in served})
    return is_full or is_stepping


def _stage(session: Session, locked_jobs: LockedJobs) -> bool:
    """True if a job is to be visited again at once."""
    now, probes = locked_jobs.now, {}

    def probe(locked_job: LockedJob) -> None:
        probes[locked_job] = backlog.cursor_probes(locked_job, now)

    locked_jobs.for_each(probe)
    found = session.runs.read([id for pair in probes.values() for id in pair if id])
    open_runs = {run.id: run for run in found}
    behind = sum(backlog.is_behind(locked_job, now) for locked_job in locked_jobs)
    room, wanted = max(_RUNS // max(behind, 1), 1), 0

    def plan_job(locked_job: LockedJob) -> None:
        nonlocal wanted
        if wanted < _RUNS:
            backlog.plan(locked_job, probes[locked_job], open_runs, room, locked_jobs.present)
            wanted += len(locked_job.to_stage)

    # Small tenants first, so that the jobs that are left for the next pass are a large one's.
    sizes = Counter(locked_job.job.tenant for locked_job in locked_jobs)
    locked_jobs.for_each(
        plan_job, sorted(locked_jobs, key=lambda locked_job: sizes[locked_job.job.tenant])
    )
    return wanted >= _RUNS or any(locked_job.plan_again_at == now for locked_job in locked_jobs)
