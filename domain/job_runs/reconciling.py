"""Bring the runs in hand into line with their job and the time. Every transaction ends so."""

from domain.job import lifecycle as jobs
from domain.job.job import Job
from domain.job_runs import catch_up, health, new_runs, overlap
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.run import lifecycle as runs
from domain.run.run import CLAIMABLE, Run
from domain.run.timing import is_expired

_FOR_OVERLAP = 32


def line_needed(locked_job: LockedJob) -> int:
    """How many of the job's open runs settling must see. The sweeper sees to the rest."""
    job = locked_job.job
    if job.status == "deleted":
        return 0
    if job.definition.overlap != "allow":
        return _FOR_OVERLAP
    if locked_job.cursor.next_at is None and job.status != "paused":
        # Those that end in this transaction, and another to show that the job is not complete.
        return max(len(locked_job.ended), 1) + 1
    return 0


def must_be_reconciled_first(run: Run, job: Job, present: Present) -> bool:
    """A claim holds no lock on the job, so it leaves such a run to a transaction that does."""
    return (
        is_expired(run.start_by, present.now)
        or catch_up.is_missed(run, job, present)
        or run.job_created_at != job.created_at
        or job.status == "deleted"
        or (run.job_version != job.version and _is_out_of_date(run, job))
    )


def _is_out_of_date(run: Run, job: Job) -> bool:
    """Whether a change of the job that matters to the run has not reached it yet."""
    target = new_runs.target_of(run, job)
    if target is None or overlap.may_not_start(run, job):
        return True
    return new_runs.routed(run, job, target) is not run


def stage_new_runs(locked_job: LockedJob, stored: dict[str, Run]) -> None:
    """`stored` has the runs that already bear the ids of wanted ones."""
    wanted, locked_job.to_stage = locked_job.to_stage, []
    for run in wanted:
        former = locked_job.runs.get(run.id) or stored.get(run.id)
        locked_job.record(runs.stage(run, former))
        if former and former.ended_at is not None and former.status != "withdrawn":
            locked_job.last_status = former.status


def reconcile(locked_job: LockedJob, present: Present) -> None:
    for run in list(locked_job.runs.values()):
        if run.status in CLAIMABLE or run.status == "stretch":
            _review(locked_job, run, present)
    overlap.give_turns(locked_job, present)
    if locked_job.ended:
        health.take_in_endings(locked_job, present.now)
    if locked_job.cursor.next_at is None:
        _complete_or_reopen(locked_job, present)
    if locked_job.job.definition.overlap != "allow":
        overlap.confirm_the_turn(locked_job)


def _review(locked_job: LockedJob, run: Run, present: Present) -> None:
    job = locked_job.job
    target = new_runs.target_of(run, job)
    if target is None or not locked_job.owns(run):
        locked_job.record(runs.cancel(run, present.now))
        return
    if run.status == "stretch":
        return
    if (routed := new_runs.routed(run, job, target)) is not run:
        locked_job.revise(routed)
    if catch_up.is_missed(run, job, present):
        catch_up.apply_policy(locked_job, locked_job.runs[run.id], present)
    run = locked_job.runs[run.id]
    if run.is_open and is_expired(run.start_by, max(present.now, run.ready_at)):
        locked_job.record(runs.expire(run, present.now))


def _complete_or_reopen(locked_job: LockedJob, present: Present) -> None:
    busy = locked_job.has_more_runs or any(
        run.is_open and not run.notice and locked_job.owns(run) for run in locked_job.runs.values()
    )
    if locked_job.job.status == "active" and not busy:
        locked_job.record_job(jobs.complete(locked_job.job, locked_job.last_status, present.now))
    elif locked_job.job.status == "completed" and busy:
        locked_job.record_job(jobs.reopen(locked_job.job, present.now))
