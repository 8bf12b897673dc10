"""What a change to a job does to its plan. The runs of `latest_run_ids` must be in hand."""

from itertools import islice

from msgspec.structs import replace

from domain.agenda import catch_up, health, new_runs, planning
from domain.agenda.agenda import Agenda, Cursor
from domain.job import lifecycle as jobs
from domain.job.events import JobCreated, JobDeleted, JobEvent, JobResumed
from domain.job.job import Job
from domain.run import lifecycle as runs
from domain.run.run import Run
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.times import SECOND, Duration, Instant

# So soon an occurrence is staged by the command itself, and does not wait for the planner.
_IMMINENT: Duration = 2 * SECOND
# More than the planner ever stages ahead.
_MOST_AHEAD = 500


def latest_run_ids(agenda: Agenda, now: Instant) -> list[str]:
    """Of the occurrences whose runs a change may withdraw or shorten: the last due, and later."""
    job, next_at = agenda.job, agenda.cursor.next_at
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


def change(agenda: Agenda, event: JobEvent, now: Instant) -> None:
    before, after = agenda.job, event.job
    if isinstance(event, JobCreated):
        agenda.record_job(event)
        _plan_anew(agenda, Cursor(), now)
    elif (before.status, before.definition.schedule) == (after.status, after.definition.schedule):
        agenda.record_job(event)
    else:
        if not before.definition.schedule.is_one_off:
            try:
                # The planner may be behind, and what was already due must not be dropped.
                if (at := agenda.cursor.next_at) and planning.is_far_behind(before, at, now):
                    planning.set_aside(agenda, now)
                planning.plan(agenda, now, now)
            except Exception:
                # A stored schedule that no longer works must not keep its job from being deleted.
                if not isinstance(event, JobDeleted):
                    raise
        agenda.record_job(event)
        for run in list(agenda.runs.values()):
            if _is_no_longer_wanted(run, before, after, now):
                agenda.record(runs.withdraw(run, now))
        catch_up.end_the_plan(agenda, now)
        cursor = agenda.cursor
        _plan_anew(agenda, cursor.resumed() if isinstance(event, JobResumed) else cursor, now)


def pause_for_failures(agenda: Agenda, now: Instant) -> None:
    run, agenda.pause_for = agenda.pause_for, None
    if run and (event := jobs.pause(agenda.job, "failures", now)):
        change(agenda, event, now)
        health.notify(agenda, "paused", run, now)


def _plan_anew(agenda: Agenda, cursor: Cursor, now: Instant) -> None:
    agenda.cursor = replace(cursor, next_at=agenda.job.first_occurrence())
    planning.plan(agenda, now + _IMMINENT, now)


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
