"""A backlog costs no rows: occurrences get their runs only as the runs before them start.

Until then they wait behind the job's cursor, or in a stretch. Runs start oldest first, so one
lookup tells whether a backlog is long: that of the run a little way before the next to be made.
"""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from domain.job.job import Job
from domain.job_runs import catch_up, new_runs, planning, stretches
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.run.run import Run
from domain.schedule.timetable import Timetable
from domain.schedule.wall_clock import LAST_OCCURRENCE
from domain.times import MINUTE, SECOND, Duration, Instant

# About so many unstarted runs of a job hold back the making of more.
_LENGTH = 16
# The most runs that a job gets in one step, once all those before them have started.
_LARGE_STEP = 1000
# A run that has waited for less than this may be about to start.
_LATE: Duration = 5 * SECOND
# An ending run has a held job looked at again at once. Without one, it is after at most this.
MAX_RECHECK_DELAY: Duration = 15 * SECOND


class Probes(NamedTuple):
    """The ids of the runs that show how much waits before an occurrence."""

    far: str | None = None
    last: str | None = None


_NO_PROBES = Probes()


def cursor_probes(locked_job: LockedJob, now: Instant) -> Probes:
    job, at = locked_job.job, locked_job.cursor.next_at
    if at is None or job.definition.schedule.is_one_off:
        return _NO_PROBES
    return _probes(job, job.timetable, job.plans_after, at, now)


def stretch_probes(job: Job, run: Run, now: Instant) -> Probes:
    assert run.stretch
    return _probes(job, run.stretch.timetable, 0, run.scheduled_at, now)


def plan(
    locked_job: LockedJob, probes: Probes, open_runs: Mapping[str, Run], room: int, present: Present
) -> None:
    """Stage ahead, or take the next step through a backlog, or leave the cursor where it is."""
    job, at, now = locked_job.job, locked_job.cursor.next_at, present.now
    if at is None:
        return
    far, due_at = _unstarted(open_runs, probes.far, now), at + job.jitter_offset
    if far and not far.background:
        locked_job.plan_again_at = max(now + _rest(due_at, now), due_at - MAX_RECHECK_DELAY)
    elif planning.is_far_behind(job, at, now) and not catch_up.may_have_missed(
        job, due_at, present
    ):
        step = _step(open_runs, probes, room, now)
        *_, last = islice(job.timetable.between(at - 1, LAST_OCCURRENCE), step)
        planning.plan(locked_job, min(last + job.jitter_offset, now), now, due_at)
        if is_behind(locked_job, now):
            locked_job.plan_again_at = now
    else:
        planning.plan_ahead(locked_job, present)


def expand(
    locked_job: LockedJob,
    run: Run,
    probes: Probes,
    open_runs: Mapping[str, Run],
    room: int,
    present: Present,
) -> Instant | None:
    """Take the next step through a stretch, or else give the time to look at it again."""
    job, now = locked_job.job, present.now
    far = _unstarted(open_runs, probes.far, now)
    if far is None or (far.background and not stretches.is_catch_up(run, job, present)):
        catch_up.expand(locked_job, run, _step(open_runs, probes, room, now), present)
        return None
    # What fell due after an outage must not wait for the catch-up.
    stretches.split(locked_job, run, stretches.outage_bounds(run, job, present))
    return now + (MINUTE if job.status == "paused" else _rest(run.due_at, now))


def is_behind(locked_job: LockedJob, now: Instant) -> bool:
    """Whether an occurrence is due that the cursor has not passed."""
    at = locked_job.cursor.next_at
    return at is not None and at + locked_job.job.jitter_offset <= now


def has_drained(locked_job: LockedJob) -> bool:
    """Whether an occurrence that had waited long has ended here, which makes room for more."""
    for run in locked_job.runs.values():
        is_late = run.ended_at and (run.started_at or run.ended_at) - run.due_at > _LATE
        if is_late and run.is_occurrence and not run.stretch:
            return True
    return False


def _probes(job: Job, timetable: Timetable, after: Instant, at: Instant, now: Instant) -> Probes:
    spacing = timetable.spacing
    if spacing is None or (start := at - _LENGTH * spacing - 1) < after:
        return _NO_PROBES
    far = timetable.next_after(start)
    if far is None or far >= at:
        return _NO_PROBES
    if at + timetable.offset >= now:
        return Probes(new_runs.occurrence_id(job, far))
    last = timetable.last(start, at - 1) or far
    return Probes(new_runs.occurrence_id(job, far), new_runs.occurrence_id(job, last))


def _unstarted(open_runs: Mapping[str, Run], id: str | None, now: Instant) -> Run | None:
    run = open_runs.get(id) if id else None
    return run if run and run.status == "waiting" and now - run.due_at > _LATE else None


def _step(open_runs: Mapping[str, Run], probes: Probes, room: int, now: Instant) -> int:
    """Large only for a job whose runs are taken as fast as they are made."""
    return min(room, _LENGTH if _unstarted(open_runs, probes.last, now) else _LARGE_STEP)


def _rest(due_at: Instant, now: Instant) -> Duration:
    return min(max((now - due_at) // 4, SECOND), MAX_RECHECK_DELAY)
