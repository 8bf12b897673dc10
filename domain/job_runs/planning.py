"""Which occurrences get their runs now, and when the planner must look again."""

from collections.abc import Iterable
from zlib import crc32

from msgspec.structs import replace

from domain.job.job import Job
from domain.job_runs import new_runs
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run.run import Run
from domain.times import SECOND, Duration, Instant

# Herds gather on round times, so the rarer a schedule, the earlier its runs are staged.
_LEAST_LEAD: Duration = 8 * SECOND
_MOST_LEAD: Duration = 100 * SECOND
# A fast job gets several runs at each visit. Each has a window of its own, or jobs that began
# together would always be visited together.
_LEAST_WINDOW: Duration = 3 * SECOND
_MOST_WINDOW: Duration = 8 * SECOND
# A job may be planned before its time, along with others, by up to this and up to its period.
MAX_EARLY: Duration = 30 * SECOND
# Older occurrences are set aside in a stretch, so that they cannot hold up the new ones.
_OVERDUE: Duration = 5 * SECOND
_MOST_LATE = 20


def plan_at(job: Job, cursor: Cursor) -> Instant | None:
    if cursor.next_at is None:
        return None
    return cursor.next_at + job.jitter_offset - _lead(job)


def plan_ahead(locked_job: LockedJob, present: Present) -> None:
    job, now = locked_job.job, present.now
    early = max((plan_at(job, locked_job.cursor) or now) - now, 0)
    if early > (job.timetable.spacing or MAX_EARLY):
        return
    # A few that are merely late are staged at once: in a stretch they would wait for the catch-up.
    back_at = max((outage.ended for outage in present.outages), default=0)
    few = now - _MOST_LATE * (job.timetable.spacing or 0)
    window = _LEAST_WINDOW + crc32(job.id.encode()) % (_MOST_WINDOW - _LEAST_WINDOW)
    until = now + early + _lead(job) + window
    plan(locked_job, until, now, max(back_at - job.definition.catch_up_grace, few))


def plan(
    locked_job: LockedJob, until: Instant, now: Instant, spare_from: Instant | None = None
) -> None:
    """Want a run for each occurrence that is due by `until`, and move the cursor past them.

    None that is due from `spare_from` on is left to a stretch.
    """
    job, at = locked_job.job, locked_job.cursor.next_at
    timetable, offset = job.timetable, job.jitter_offset
    if at is None or at + offset > until:
        return
    # All that an outage missed is overdue, or its latest would be caught up before its oldest.
    lateness = min(_OVERDUE, job.definition.catch_up_grace - SECOND)
    # Whole seconds, so that jobs with the same schedule share the answer.
    overdue = (now - 1 - lateness - offset) // SECOND * SECOND
    if spare_from is not None:
        overdue = min(overdue, spare_from - 1 - offset)
    if at <= overdue and not job.definition.schedule.is_one_off:
        first, at = at, timetable.next_after(overdue)
        locked_job.to_stage.append(new_runs.stretch(job, first, overdue, at))
    while at is not None and at + offset <= until:
        following = timetable.next_after(at)
        locked_job.to_stage.append(new_runs.occurrence(job, at, at + offset, following))
        at = following
    locked_job.cursor = Cursor(at, locked_job.cursor.streak, locked_job.cursor.former_streak)


def is_far_behind(job: Job, at: Instant, now: Instant) -> bool:
    """Whether more than a few occurrences have fallen due since that one."""
    late = now - at - job.jitter_offset
    return late > _OVERDUE and late > _MOST_LATE * (job.timetable.spacing or late)


def move_due_to_stretch(locked_job: LockedJob, now: Instant) -> None:
    """Want one stretch for all that is due of a recurring schedule, and move the cursor past it."""
    job, at, until = locked_job.job, locked_job.cursor.next_at, now - locked_job.job.jitter_offset
    if at is not None and at <= until and not job.definition.schedule.is_one_off:
        following = job.timetable.next_after(until)
        locked_job.to_stage.append(new_runs.stretch(job, at, until, following))
        locked_job.cursor = replace(locked_job.cursor, next_at=following)


def rebuilt_cursor(job: Job, runs: Iterable[Run]) -> Cursor:
    """The cursor that follows from the job and its stored runs."""
    planned, counted = cursor_source_runs(job, runs)
    next_at = job.first_occurrence()
    if planned and job.status == "active":
        # A one-off's run may be that of a former schedule, whose next occurrence is void.
        next_at = None if job.definition.schedule.is_one_off else planned.following
    counted_at, streak = counted.streak if counted and counted.streak else (0, 0)
    cursor = Cursor(next_at, streak)
    return cursor.resumed() if (job.resumed_at or 0) > counted_at else cursor


def cursor_source_runs(job: Job, runs: Iterable[Run]) -> tuple[Run | None, Run | None]:
    """The latest run of the job's present plan, and the latest that counted for its health."""
    own = [run for run in runs if run.job_created_at == job.created_at]
    counted = [run for run in own if run.streak is not None]
    planned = [run for run in own if run.is_occurrence and run.status != "withdrawn"]
    if job.definition.schedule.is_one_off:
        planned = [run for run in planned if run.scheduled_at == job.first_occurrence()]
    else:
        planned = [run for run in planned if run.scheduled_at > job.plans_after]
    return (
        max(planned, key=lambda run: run.scheduled_at, default=None),
        max(counted, key=lambda run: run.streak or (), default=None),
    )


def is_needed_for_cursor(run: Run, job: Job, cursor: Cursor) -> bool:
    """Whether the cursor would be rebuilt from this run, so that it must not be pruned."""
    if run.job_created_at != job.created_at or job.status == "deleted":
        return False
    if cursor.last_streak and run.streak and run.streak[1] == cursor.last_streak:
        return True
    return run.is_occurrence and run.status != "withdrawn" and run.following == cursor.next_at


def _lead(job: Job) -> Duration:
    spacing = job.timetable.spacing
    return _MOST_LEAD if spacing is None else min(max(spacing // 2, _LEAST_LEAD), _MOST_LEAD)
