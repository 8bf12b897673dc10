"""What a change to a job does to its plan. The runs of `latest_run_ids` must be in hand."""

from itertools import islice

from msgspec.structs import replace

from domain.job import lifecycle as jobs
from domain.job.events import JobCreated, JobDeleted, JobEvent, JobResumed
from domain.job.job import Job
from domain.job_runs import catch_up, health, new_runs, planning
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run import lifecycle as runs
from domain.run.run import Run
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.times import SECOND, Duration, Instant

# So soon an occurrence is staged by the command itself, and does not wait for the planner.
_IMMINENT: Duration = 2 * SECOND
# More than the planner ever stages ahead.
_MOST_AHEAD = 500


def latest_run_ids(locked_job: LockedJob, now: Instant) -> list[str]:
    """Of the occurrences whose runs a change may withdraw or shorten: the last due, and later."""
    job, next_at = locked_job.job, locked_job.cursor.next_at
    timetable, due_to = job.timetable, now - job.jitter_offset
    try:
        if job.definition.schedule.is_one_off:
            times = list(timetable.between(job.plans_after, LAST_OCCURRENCE))
        elif job.status != "active" or (next_at is not None and next_at <= due_to):
            times = []
        else:
            ahead = timetable.between(due_to, LAST_OCCURRENCE if next_at is None else next_at - 1)
            times = list(islice(ahead, _MOST_AHEAD))
            if due_to > job.plans_after and (last := timetable.last(job.plans_after, due_to)):
                times.append(last)
    except Exception:
        # A stored schedule that no longer works must not keep its job from being deleted.
        return []
    return [new_runs.occurrence_id(job, at) for at in times]


def affects_waiting_runs(before: Job, after: Job) -> bool:
    """False if the versions differ only in parts that no waiting run depends on."""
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
    before, after = locked_job.job, event.job
    if isinstance(event, JobCreated):
        locked_job.record_job(event)
        _plan_anew(locked_job, Cursor(), now)
    elif (before.status, before.definition.schedule) == (after.status, after.definition.schedule):
        locked_job.record_job(event)
    else:
        if not before.definition.schedule.is_one_off:
            try:
                # The planner may be behind, and what was already due must not be dropped.
                if (at := locked_job.cursor.next_at) and planning.is_far_behind(before, at, now):
                    planning.move_due_to_stretch(locked_job, now)
                planning.plan(locked_job, now, now)
            except Exception:
                # A stored schedule that no longer works must not keep its job from being deleted.
                if not isinstance(event, JobDeleted):
                    raise
        locked_job.record_job(event)
        for run in list(locked_job.runs.values()):
            if _is_no_longer_wanted(run, before, after, now):
                locked_job.record(runs.withdraw(run, now))
        catch_up.end_the_plan(locked_job, now)
        cursor = locked_job.cursor
        _plan_anew(locked_job, cursor.resumed() if isinstance(event, JobResumed) else cursor, now)


def pause_for_failures(locked_job: LockedJob, now: Instant) -> None:
    run, locked_job.pause_for = locked_job.pause_for, None
    if run and (event := jobs.pause(locked_job.job, "failures", now)):
        change(locked_job, event, now)
        health.notify(locked_job, "paused", run, now)


def _plan_anew(locked_job: LockedJob, cursor: Cursor, now: Instant) -> None:
    locked_job.cursor = replace(cursor, next_at=locked_job.job.first_occurrence())
    planning.plan(locked_job, now + _IMMINENT, now)


def _is_no_longer_wanted(run: Run, before: Job, after: Job, now: Instant) -> bool:
    if not run.is_occurrence or run.status != "waiting":
        return False
    schedule = before.definition.schedule
    replaced = (
        schedule.is_one_off
        and schedule != after.definition.schedule
        and run.scheduled_at == before.timetable.next_after(before.plans_after)
    )
    return replaced or run.due_at > now
