"""Counts a job's failed runs in a row, and decides the notices and the pause of `on_failure`."""

from msgspec.structs import replace

from domain.job_runs import notices
from domain.job_runs.locked_job import LockedJob
from domain.run.run import Run
from domain.times import Instant


def count_ended_runs(locked_job: LockedJob, now: Instant) -> None:
    """Updates the job's streak of failures with the runs that ended in this transaction.

    A failure lengthens the streak and a success ends it. Cancelled runs, skipped runs and notices
    do not count.
    """
    ended, locked_job.ended = locked_job.ended, []
    counted = None
    for run in sorted(ended, key=lambda run: (run.ended_at, run.id)):
        if run.notice or not locked_job.owns(run):
            continue
        locked_job.last_status = run.status
        # Runs count even if the job has no `on_failure`, since one may be added later.
        if run.status == "failed" or (run.status == "succeeded" and locked_job.cursor.last_streak):
            _count(locked_job, counted := run, now)
    if counted:
        # The run keeps the streak so that the cursor can be rebuilt. It keeps the time too, because
        # runs are not always counted in the order in which they ended.
        streak = now, locked_job.cursor.streak
        locked_job.revise(replace(locked_job.runs[counted.id], streak=streak))


def _count(locked_job: LockedJob, run: Run, now: Instant) -> None:
    """Counts one run, sends a notice if the job's health changed, and asks for a pause if due."""
    job, before = locked_job.job, locked_job.cursor
    streak = before.streak + 1 if run.status == "failed" else 0
    locked_job.cursor = replace(before, streak=streak, former_streak=0)
    if bool(streak) != bool(before.last_streak):
        notices.notify(locked_job, "failed" if streak else "recovered", run, now)
    pause_after = job.definition.on_failure and job.definition.on_failure.pause_after
    can_pause = job.status == "active" and not job.definition.schedule.is_one_off
    if streak and pause_after and can_pause and streak >= pause_after and not locked_job.pause_for:
        locked_job.pause_for = run
