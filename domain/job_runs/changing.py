"""Applies a create, edit, pause, resume or delete of a job to its cursor and its staged runs."""

from itertools import islice

from msgspec.structs import replace

from domain.job import lifecycle as jobs
from domain.job.events import JobCreated, JobDeleted, JobEvent, JobPaused, JobResumed
from domain.job.job import Job
from domain.job.pause import Passed
from domain.job_runs import catch_up, new_runs, notices, planning
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run import lifecycle as runs
from domain.run.run import Run
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.times import SECOND, Duration, Instant

# An occurrence that is due this soon is staged by the command itself, and not by the planner.
_IMMINENT: Duration = 2 * SECOND
# This is more runs than the planner ever stages ahead for one job.
_MAX_STAGED_AHEAD = 500


def latest_run_ids(locked_job: LockedJob, now: Instant) -> list[str]:
    """Returns the ids of the runs that `change` may alter, which must be loaded before it.

    They are those of the job's last due occurrence and of the later ones that are staged.
    """
    job, next_at = locked_job.job, locked_job.cursor.next_at
    timetable, due_to = job.timetable, now - job.jitter_offset
    try:
        if job.definition.schedule.is_one_off:
            times = list(timetable.between(job.plans_after, LAST_OCCURRENCE))
        elif job.status != "active" or (next_at is not None and next_at <= due_to):
            times = []
        else:
            ahead = timetable.between(due_to, LAST_OCCURRENCE if next_at is None else next_at - 1)
            times = list(islice(ahead, _MAX_STAGED_AHEAD))
            if due_to > job.plans_after and (last := timetable.last(job.plans_after, due_to)):
                times.append(last)
    except Exception:
        # A stored schedule that no longer works must not keep its job from being deleted.
        return []
    return [new_runs.occurrence_id(job, at) for at in times]


def affects_waiting_runs(before: Job, after: Job) -> bool:
    """Whether two versions of a job differ in anything on which a waiting run depends."""
    old, new = before.definition, after.definition
    unchanged = replace(
        new,
        schedule=old.schedule,
        timeout=old.timeout,
        retry=old.retry,
        delivery=old.delivery,
        description=old.description,
        labels=old.labels,
    )
    return before.status != after.status or unchanged != old


def change(locked_job: LockedJob, event: JobEvent, now: Instant) -> None:
    """Records a job's event and, if its schedule or status changed, plans the job again.

    Occurrences that were already due keep their runs, or get them now. Runs that are not yet due
    are withdrawn.
    """
    before, after = locked_job.job, event.job
    if isinstance(event, JobCreated):
        locked_job.record_job(event)
        _plan_anew(locked_job, Cursor(), now)
    elif (before.status, before.definition.schedule) == (after.status, after.definition.schedule):
        locked_job.record_job(event)
    else:
        try:
            plan_due(locked_job, now)
        except Exception:
            # A stored schedule that no longer works must not keep its job from being deleted.
            if not isinstance(event, JobDeleted):
                raise
        if isinstance(event, JobPaused):
            event = _after_started_runs(locked_job, event, now)
        locked_job.record_job(event)
        for run in list(locked_job.runs.values()):
            if _must_be_withdrawn(run, before, after, now):
                locked_job.record(runs.withdraw(run, now))
        catch_up.mark_last_occurrence(locked_job, now)
        cursor = locked_job.cursor
        if isinstance(event, JobResumed):
            _skip_what_passed(locked_job, before, now)
            cursor = cursor.resumed()
        _plan_anew(locked_job, cursor, now)


def plan_due(locked_job: LockedJob, now: Instant) -> None:
    """Plans what a recurring job has due, so that a change drops none if the planner is behind."""
    job, at = locked_job.job, locked_job.cursor.next_at
    if not job.definition.schedule.is_one_off:
        if at and planning.is_far_behind(job, at, now):
            planning.move_due_to_stretch(locked_job, now)
        planning.plan(locked_job, now, now)


def pause_for_failures(locked_job: LockedJob, now: Instant) -> None:
    """Pauses a job that has reached its `pause_after`, and stages the `paused` notice."""
    run, locked_job.pause_for = locked_job.pause_for, None
    if run and (event := jobs.pause(locked_job.job, "failures", now)):
        change(locked_job, event, now)
        notices.notify(locked_job, "paused", run, now)


def _after_started_runs(locked_job: LockedJob, event: JobPaused, now: Instant) -> JobPaused:
    """Returns the pause such that no occurrence whose run has started counts as passed in it.

    A run that was claimed ahead can fall due and be sent while the pause's transaction is open.
    """
    started = [
        run.scheduled_at
        for run in locked_job.runs.values()
        if run.is_occurrence and run.status == "running" and run.due_at > now
    ]
    if not started:
        return event
    return replace(event, job=replace(event.job, passed=Passed(counted_to=max(started))))


def _skip_what_passed(locked_job: LockedJob, paused: Job, now: Instant) -> None:
    """Records the occurrences of the pause that has just ended, if any, as one skipped run."""
    job = locked_job.job
    passed = paused.passed_so_far.up_to(job.plans_after, job.timetable)
    if passed.first is not None:
        locked_job.to_stage.append(new_runs.skipped_in_pause(job, passed.first, passed.count, now))


def _plan_anew(locked_job: LockedJob, cursor: Cursor, now: Instant) -> None:
    """Moves the cursor to the job's first occurrence, and plans what is imminent."""
    locked_job.cursor = replace(cursor, next_at=locked_job.job.first_occurrence())
    planning.plan(locked_job, now + _IMMINENT, now)


def _must_be_withdrawn(run: Run, before: Job, after: Job, now: Instant) -> bool:
    """Whether the run is not yet due, or is the unstarted run of a one-off's former schedule."""
    if not run.is_occurrence or run.status != "waiting":
        return False
    schedule = before.definition.schedule
    replaced = (
        schedule.is_one_off
        and schedule != after.definition.schedule
        and run.scheduled_at == before.timetable.next_after(before.plans_after)
    )
    return replaced or run.due_at > now
