"""Decides which occurrences of a job get their runs now, and when the planner visits it again."""

from collections.abc import Iterable
from zlib import crc32

from msgspec.structs import replace

from domain.job.job import Job
from domain.job_runs import lateness, new_runs
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run.run import Run
from domain.times import SECOND, Duration, Instant

# Rare schedules tend to fall due together at round times, so their runs are staged earlier.
_MIN_LEAD: Duration = 8 * SECOND
_MAX_LEAD: Duration = 100 * SECOND
# At each visit a job is planned for a further window, so a frequent job gets several runs. The
# window's length differs by job, or jobs that began together would always be visited together.
_MIN_WINDOW: Duration = 3 * SECOND
_MAX_WINDOW: Duration = 8 * SECOND
# To save visits, a job may be planned along with others up to this early, and up to one period.
MAX_EARLY: Duration = 30 * SECOND
# Occurrences that are later than this go into a stretch, so that they cannot hold up new ones.
_OVERDUE: Duration = 5 * SECOND
# Up to this many late occurrences that no outage missed are still staged directly.
_MAX_LATE_RUNS = 20


def plan_at(job: Job, cursor: Cursor) -> Instant | None:
    """Returns when the planner must next visit the job, or None if it need not.

    That is before its next occurrence, or for a paused job when its pause ends by itself.
    """
    if cursor.next_at is None:
        return job.paused_until
    return cursor.next_at + job.jitter_offset - _lead(job)


def plan_ahead(locked_job: LockedJob, present: Present) -> None:
    """Plans the occurrences that are due within the job's lead time and a few seconds more."""
    job, now = locked_job.job, present.now
    early = max((plan_at(job, locked_job.cursor) or now) - now, 0)
    if early > (job.timetable.spacing or MAX_EARLY):
        return
    # A few late occurrences that no outage missed are staged at once. In a stretch they would wait
    # for the catch-up.
    back_at = max((outage.ended for outage in present.outages), default=0)
    few = now - _MAX_LATE_RUNS * (job.timetable.spacing or 0)
    window = _MIN_WINDOW + crc32(job.id.encode()) % (_MAX_WINDOW - _MIN_WINDOW)
    until = now + early + _lead(job) + window
    plan(locked_job, until, now, max(back_at - job.definition.catch_up_grace, few))


def plan(
    locked_job: LockedJob, until: Instant, now: Instant, stage_from: Instant | None = None
) -> None:
    """Adds a run to `to_stage` for each occurrence due by `until`, and moves the cursor past them.

    Overdue occurrences share one stretch instead, except for those due at `stage_from` or later.
    """
    job, at = locked_job.job, locked_job.cursor.next_at
    timetable, offset = job.timetable, job.jitter_offset
    if at is None or at + offset > until:
        return
    # Every missed occurrence must count as overdue, or the latest would run before the oldest.
    tolerance = min(_OVERDUE, job.definition.catch_up_grace - SECOND)
    # This is rounded to a second, so that jobs with the same schedule share a cached `next_after`.
    overdue = (now - 1 - tolerance - offset) // SECOND * SECOND
    if stage_from is not None:
        overdue = min(overdue, stage_from - 1 - offset)
    if at <= overdue and not job.definition.schedule.is_one_off:
        first, at = at, timetable.next_after(overdue)
        locked_job.to_stage.append(new_runs.stretch(job, first, overdue, at))
    while at is not None and at + offset <= until:
        following = timetable.next_after(at)
        locked_job.to_stage.append(new_runs.occurrence(job, at, at + offset, following))
        at = following
    locked_job.cursor = replace(locked_job.cursor, next_at=at)


def is_far_behind(job: Job, at: Instant, now: Instant) -> bool:
    """Whether the occurrence `at` is overdue by more than `_MAX_LATE_RUNS` periods."""
    late = now - at - job.jitter_offset
    return late > _OVERDUE and late > _MAX_LATE_RUNS * (job.timetable.spacing or late)


def move_due_to_stretch(locked_job: LockedJob, now: Instant) -> None:
    """Puts all due occurrences that have no runs into one stretch, and moves the cursor past it."""
    job, at, until = locked_job.job, locked_job.cursor.next_at, now - locked_job.job.jitter_offset
    if at is not None and at <= until and not job.definition.schedule.is_one_off:
        following = job.timetable.next_after(until)
        locked_job.to_stage.append(new_runs.stretch(job, at, until, following))
        locked_job.cursor = replace(locked_job.cursor, next_at=following)


def rebuilt_cursor(job: Job, runs: Iterable[Run]) -> Cursor:
    """Returns the job's cursor as it follows from the job and its stored runs, for a rebuild."""
    planned, counted, timed = cursor_source_runs(job, runs)
    next_at = job.first_occurrence()
    if planned and job.status == "active":
        # A one-off's run may date from a former schedule, in which case its `following` is wrong.
        next_at = None if job.definition.schedule.is_one_off else planned.following
    counted_at, streak = counted.streak if counted and counted.streak else (0, 0)
    cursor = Cursor(next_at, streak)
    if timed:
        cursor = lateness.cursor_after(cursor, timed)
    return cursor.resumed() if (job.resumed_at or 0) > counted_at else cursor


def cursor_source_runs(job: Job, runs: Iterable[Run]) -> tuple[Run | None, Run | None, Run | None]:
    """Returns the three runs from which the job's cursor can be rebuilt. Each may be None.

    They are the latest run of the current schedule, the latest that counted for the streak, and the
    one that says whether the job is late.
    """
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
        lateness.deciding_run(own),
    )


def is_needed_for_cursor(run: Run, job: Job, cursor: Cursor) -> bool:
    """Whether the job's cursor would be rebuilt from this run, which then must not be pruned."""
    if run.job_created_at != job.created_at or job.status == "deleted":
        return False
    if cursor.last_streak and run.streak and run.streak[1] == cursor.last_streak:
        return True
    if run.timeliness and run.due_at == cursor.spell_due_at:
        return True
    return run.is_occurrence and run.status != "withdrawn" and run.following == cursor.next_at


def _lead(job: Job) -> Duration:
    """Returns how far ahead the job's runs are staged: half its period, within the bounds."""
    spacing = job.timetable.spacing
    return _MAX_LEAD if spacing is None else min(max(spacing // 2, _MIN_LEAD), _MAX_LEAD)
