"""The expander turns stretches of overdue occurrences into runs, as fast as those runs start."""

from functools import partial

from commands.duties.planner import Planner
from commands.fairness.quotas import take_fairly
from commands.locked_jobs import LockedJobs
from commands.ports import STRETCH_LANE, Lane, Session, Share, Store
from commands.transactions import transact
from domain.job_runs import backlog
from domain.job_runs.locked_job import LockedJob
from domain.job_runs.stretches import loaded_stretches
from domain.run.run import streams_of
from domain.times import Instant

_MAX_STRETCHES = 100
_MAX_RUNS = 2000


def expand_unless_planning(store: Store, planner: Planner) -> bool:
    """Runs a pass unless the planner is busy, since upcoming runs go before overdue ones."""
    return not planner.is_busy() and expand(store)


def expand(store: Store) -> bool:
    """Runs one pass. Returns whether more may be waiting."""
    with store.session() as session:
        has_work = bool(session.heads.due(STRETCH_LANE, 1))
    return has_work and transact(store, _expand)


def _expand(session: Session) -> bool:
    now = session.present().now
    heads = session.heads.due(STRETCH_LANE, 2 * _MAX_STRETCHES)
    stretches, served = take_fairly(
        [Share(lane, _MAX_STRETCHES, head.ready_at, now) for lane, head in heads.items()],
        _MAX_STRETCHES,
        partial(session.runs.pick, lock=False),
        lambda run: Lane(STRETCH_LANE, run.tenant),
    )
    locked_jobs = LockedJobs.lock_available(session, streams_of(stretches))
    taken = locked_jobs.lock_runs(stretches)

    probes: dict[str, backlog.Probes] = {}
    deferred_until: dict[str, Instant] = {}

    def probe(locked_job: LockedJob) -> None:
        for run in loaded_stretches(locked_job):
            probes[run.id] = backlog.stretch_probes(locked_job.job, run, locked_jobs.now)

    def shorten(locked_job: LockedJob) -> None:
        limit = _MAX_RUNS // len(stretches)
        for run in loaded_stretches(locked_job):
            if at := backlog.expand(
                locked_job, run, probes[run.id], open_runs, limit, locked_jobs.present
            ):
                deferred_until[run.id] = at

    locked_jobs.for_each(probe)
    found = session.runs.read([id for pair in probes.values() for id in pair if id])
    open_runs = {run.id: run for run in found}
    locked_jobs.for_each(shorten)
    locked_jobs.save()
    session.runs.defer_stretches(deferred_until)
    session.heads.rotate({lane: heads[lane] for lane in served})
    return bool(taken)
