"""Applies what has happened to a job since it was stored, to it, its cursor and its staged runs.

That is the changes of its calendar, and the end of a timed pause.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from domain.job import calendar_changes
from domain.job import lifecycle as jobs
from domain.job.job import Job
from domain.job_runs import changing, planning
from domain.job_runs.locked_job import LockedJob
from domain.run import lifecycle as runs
from domain.run.run import Run
from domain.times import Instant


def replan(locked_job: LockedJob, states: Sequence[Job], now: Instant) -> None:
    """Takes the job through its `calendar_changes.later_states`, and records one new version.

    Occurrences that were due at the time of a change keep their runs, or get them now. Later runs
    are withdrawn if the change leaves them out, and otherwise stay, even if they are claimed.
    """
    replans = len(locked_job.job.equivalent_versions)
    for run in list(locked_job.runs.values()):
        if run.status == "waiting" and calendar_changes.is_dropped(run, locked_job.job):
            locked_job.record(runs.withdraw(run, now))
    for job in states:
        changing.plan_due(locked_job, job.planned_at)
        locked_job.job = replace(job, passed=locked_job.job.passed_by(job.planned_at))
        locked_job.cursor = replace(locked_job.cursor, next_at=job.first_occurrence())
        locked_job.to_stage = [_relinked(run, job) for run in locked_job.to_stage]
        for run in list(locked_job.runs.values()):
            if run.is_open and (relinked := _relinked(run, job)) != run:
                locked_job.revise(relinked)
    locked_job.record_job(jobs.replan(locked_job.job, replans, now))
    # The cursor goes past the runs that stay, or a stretch could count their occurrences again.
    if kept := [run.due_at for run in locked_job.runs.values() if run.is_open]:
        planning.plan(locked_job, max(kept), now, stage_from=0)


def end_pause(locked_job: LockedJob, now: Instant) -> None:
    """Resumes a job whose pause is over, after the changes of its calendar that came in the pause.

    If a change has come since, the job resumes as of that time, so that `replan` can apply it next.
    """
    terms, states = locked_job.job.pause_terms, calendar_changes.later_states(locked_job.job)
    at = min((job.planned_at for job in states if terms.is_over(job.planned_at)), default=now)
    if in_the_pause := [job for job in states if not terms.is_over(job.planned_at)]:
        replan(locked_job, in_the_pause, at)
    if event := jobs.resume(locked_job.job, at):
        changing.change(locked_job, event, at)


def can_be_planned(job: Job, now: Instant) -> bool:
    """Whether the job's stored schedule still works. Its zone may have been withdrawn, say."""
    try:
        job.timetable.next_after(now)
    except Exception:
        return False
    return True


def _relinked(run: Run, job: Job) -> Run:
    """Returns the run with the `following` occurrence that it has after the job's latest change."""
    due_to = job.planned_at - job.jitter_offset
    if not run.is_occurrence or (run.due_at <= job.planned_at and (run.following or 0) <= due_to):
        return run
    return replace(run, following=job.timetable.next_after(max(run.scheduled_at, due_to)))
