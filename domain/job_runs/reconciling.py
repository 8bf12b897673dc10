"""Brings a locked job's loaded runs up to date with the job and the current time.

Every transaction that locks a job ends with `reconcile`. So these rules hold whichever command or
duty came first, and none of them needs a version check of its own.
"""

from domain.job import calendar_changes
from domain.job import lifecycle as jobs
from domain.job.job import Job
from domain.job_runs import catch_up, health, lateness, new_runs, overlap
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.run import lifecycle as runs
from domain.run.run import CLAIMABLE, Run
from domain.run.timing import is_expired

_RUNS_FOR_OVERLAP = 32


def open_runs_needed(locked_job: LockedJob) -> int:
    """Returns how many of the job's oldest open runs of each standing `reconcile` needs loaded.

    The sweeper reconciles the others when that is necessary.
    """
    job = locked_job.job
    if job.status == "deleted":
        return 0
    if job.definition.overlap != "allow":
        return _RUNS_FOR_OVERLAP
    if locked_job.cursor.next_at is None and job.status != "paused":
        # Besides the runs that end here, one more is needed to show that the job is not complete.
        return max(len(locked_job.ended), 1) + 1
    return 0


def must_be_reconciled_first(run: Run, job: Job, present: Present) -> bool:
    """Whether a claim must pass over the run, because `reconcile` would change or end it.

    A claim holds no lock on the job, so it leaves such a run to a transaction that does.
    """
    return (
        is_expired(run.start_by, present.now)
        or catch_up.is_missed(run, job, present)
        or (run.late_at is not None and lateness.has_become_late(run, present.now))
        or run.job_created_at != job.created_at
        or job.status == "deleted"
        or (run.job_version != job.version and _is_out_of_date(run, job))
        or calendar_changes.is_dropped(run, job)
    )


def _is_out_of_date(run: Run, job: Job) -> bool:
    """Whether a change of the job that matters to the run has not reached it yet."""
    target = new_runs.target_of(run, job)
    if target is None or overlap.may_not_start(run, job):
        return True
    return new_runs.routed(run, job, target) is not run


def stage_new_runs(locked_job: LockedJob, stored: dict[str, Run]) -> None:
    """Stages the runs in `to_stage`. `stored` has the existing runs with any of their ids."""
    new, locked_job.to_stage = locked_job.to_stage, []
    for run in new:
        former = locked_job.runs.get(run.id) or stored.get(run.id)
        locked_job.record(runs.stage(run, former))
        if former and former.ended_at is not None and former.status != "withdrawn":
            locked_job.last_status = former.status


def reconcile(locked_job: LockedJob, present: Present) -> None:
    """Applies in order routing, catch-up, expiry, pause, overlap, lateness, health, completion."""
    for run in list(locked_job.runs.values()):
        if run.status in CLAIMABLE or run.status == "stretch":
            _reconcile_run(locked_job, run, present)
    overlap.assign_slot(locked_job, present)
    lateness.judge_runs(locked_job, present.now)
    if locked_job.ended:
        health.count_ended_runs(locked_job, present.now)
    if locked_job.cursor.next_at is None:
        _complete_or_reopen(locked_job, present)
    if locked_job.job.definition.overlap != "allow":
        overlap.stamp_slot_owner(locked_job)


def _reconcile_run(locked_job: LockedJob, run: Run, present: Present) -> None:
    """Applies the rules that concern one waiting run alone: deletion, routing, catch-up, expiry."""
    job = locked_job.job
    target = new_runs.target_of(run, job)
    if target is None or not locked_job.owns(run):
        locked_job.record(runs.cancel(run, present.now))
        return
    if run.status == "stretch":
        return
    # Such a run was claimed when its job followed the calendar, and has since been relinquished.
    if calendar_changes.is_dropped(run, job):
        locked_job.record(runs.withdraw(run, present.now))
        return
    if (routed := new_runs.routed(run, job, target)) is not run:
        locked_job.revise(routed)
    if catch_up.is_missed(run, job, present):
        catch_up.apply_policy(locked_job, locked_job.runs[run.id], present)
    run = locked_job.runs[run.id]
    if run.is_open and is_expired(run.start_by, max(present.now, run.ready_at)):
        locked_job.record(runs.expire(run, present.now))


def _complete_or_reopen(locked_job: LockedJob, present: Present) -> None:
    """For a job with no occurrence left: it is completed exactly while it has no open run."""
    busy = locked_job.has_more_runs or any(
        run.is_open and not run.notice and locked_job.owns(run) for run in locked_job.runs.values()
    )
    if locked_job.job.status == "active" and not busy:
        locked_job.record_job(jobs.complete(locked_job.job, locked_job.last_status, present.now))
    elif locked_job.job.status == "completed" and busy:
        locked_job.record_job(jobs.reopen(locked_job.job, present.now))
