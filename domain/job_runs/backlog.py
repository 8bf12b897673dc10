"""Keeps a backlog from filling the store: a job gets further runs only as its earlier ones start.

Until then its overdue occurrences wait without runs, behind the job's cursor or in a stretch. Runs
start oldest first, so one lookup tells whether a backlog is long: whether the run `_MAX_UNSTARTED`
occurrences before the next one to be staged is still waiting.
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

# A job with about this many late runs that have not started gets no further runs.
_MAX_UNSTARTED = 16
# A job gets up to this many runs in one step, once all of its earlier runs have started.
_LARGE_STEP = 1000
# A run counts as late once it has waited this long. Until then it may be about to start.
_LATE: Duration = 5 * SECOND
# A stalled job is visited again when one of its late runs ends, or at the latest after this long.
MAX_RECHECK_DELAY: Duration = 15 * SECOND


class Probes(NamedTuple):
    """The ids of two earlier runs, whose states show how long the backlog before an occurrence is.

    If `far` has not started, no more runs are staged. If `last`, the run just before the
    occurrence, has not started, only a few are.
    """

    far: str | None = None
    last: str | None = None


_NO_PROBES = Probes()


def cursor_probes(locked_job: LockedJob, now: Instant) -> Probes:
    """Returns the runs to look up before the occurrence at the job's cursor is planned."""
    job, at = locked_job.job, locked_job.cursor.next_at
    if at is None or job.definition.schedule.is_one_off:
        return _NO_PROBES
    return _probes(job, job.timetable, job.plans_after, at, now)


def stretch_probes(job: Job, run: Run, now: Instant) -> Probes:
    """Returns the runs to look up before the stretch `run` is expanded."""
    assert run.stretch
    return _probes(job, run.stretch.timetable, 0, run.scheduled_at, now)


def plan(
    locked_job: LockedJob,
    probes: Probes,
    open_runs: Mapping[str, Run],
    capacity: int,
    present: Present,
) -> None:
    """Plans a job at a visit of the planner.

    With no backlog it stages runs ahead as usual. With a backlog that is draining it stages up to
    `capacity` overdue runs. With one that is not, it stages nothing and sets the time of the next
    visit. `open_runs` has those of the `probes` that are open.
    """
    job, at, now = locked_job.job, locked_job.cursor.next_at, present.now
    if at is None:
        return
    far, due_at = _unstarted(open_runs, probes.far, now), at + job.jitter_offset
    if far and not far.background:
        locked_job.plan_again_at = max(
            now + _recheck_delay(due_at, now), due_at - MAX_RECHECK_DELAY
        )
    elif planning.is_far_behind(job, at, now) and not catch_up.may_have_missed(
        job, due_at, present
    ):
        step = _step_size(open_runs, probes, capacity, now)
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
    capacity: int,
    present: Present,
) -> Instant | None:
    """Turns the start of the stretch `run` into at most `capacity` runs, and returns None.

    If too many earlier runs have not started, it instead returns the time at which to try again.
    """
    job, now = locked_job.job, present.now
    far = _unstarted(open_runs, probes.far, now)
    if far is None or (far.background and not stretches.is_catch_up(run, job, present)):
        catch_up.expand(locked_job, run, _step_size(open_runs, probes, capacity, now), present)
        return None
    # Occurrences after an outage get a stretch of their own, so they do not wait for the catch-up.
    stretches.split(locked_job, run, stretches.outage_bounds(run, job, present))
    return now + (MINUTE if job.status == "paused" else _recheck_delay(run.due_at, now))


def is_behind(locked_job: LockedJob, now: Instant) -> bool:
    """Whether the occurrence at the job's cursor is already due."""
    at = locked_job.cursor.next_at
    return at is not None and at + locked_job.job.jitter_offset <= now


def has_drained(locked_job: LockedJob) -> bool:
    """Whether a run that had waited long has ended in this transaction, so more may be staged."""
    for run in locked_job.runs.values():
        is_late = run.ended_at and (run.started_at or run.ended_at) - run.due_at > _LATE
        if is_late and run.is_occurrence and not run.stretch:
            return True
    return False


def _probes(job: Job, timetable: Timetable, after: Instant, at: Instant, now: Instant) -> Probes:
    spacing = timetable.spacing
    if spacing is None or (start := at - _MAX_UNSTARTED * spacing - 1) < after:
        return _NO_PROBES
    far = timetable.next_after(start)
    if far is None or far >= at:
        return _NO_PROBES
    if at + timetable.offset >= now:
        return Probes(new_runs.occurrence_id(job, far))
    last = timetable.last(start, at - 1) or far
    return Probes(new_runs.occurrence_id(job, far), new_runs.occurrence_id(job, last))


def _unstarted(open_runs: Mapping[str, Run], id: str | None, now: Instant) -> Run | None:
    """Returns the run with that id if it is late and has not started."""
    run = open_runs.get(id) if id else None
    return run if run and run.status == "waiting" and now - run.due_at > _LATE else None


def _step_size(open_runs: Mapping[str, Run], probes: Probes, capacity: int, now: Instant) -> int:
    """Returns how many runs to stage. It is many only if all earlier ones have started."""
    return min(capacity, _MAX_UNSTARTED if _unstarted(open_runs, probes.last, now) else _LARGE_STEP)


def _recheck_delay(due_at: Instant, now: Instant) -> Duration:
    """Returns how long to leave a stalled backlog alone: the older it is, the longer."""
    return min(max((now - due_at) // 4, SECOND), MAX_RECHECK_DELAY)
