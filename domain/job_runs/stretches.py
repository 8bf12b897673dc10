"""Inspects and splits stretches, which are placeholders for overdue occurrences without runs."""

from collections.abc import Iterable

from msgspec.structs import replace

from domain.ids import run_id
from domain.job.job import Job
from domain.job_runs import catch_up
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.run.events import RunStaged
from domain.run.run import Run
from domain.times import Instant

# This many runs cover what one outage missed under `skip` or `once`, as skipped ones share a run.
_RUNS_OF_AN_OUTAGE = 3


def loaded_stretches(locked_job: LockedJob) -> list[Run]:
    """Returns the job's loaded stretches, without those of a deleted job that had the same id."""
    return [
        run for run in locked_job.runs.values() if run.status == "stretch" and locked_job.owns(run)
    ]


def length(run: Run) -> int:
    """Returns how many occurrences a stretch stands for."""
    assert run.stretch
    return run.stretch.timetable.count(run.scheduled_at - 1, run.stretch.until)


def is_catch_up(run: Run, job: Job, present: Present) -> bool:
    """Whether an outage missed the stretch's first occurrence."""
    if run.stretch and run.stretch.is_decided:
        return run.trigger == "catch_up"
    return catch_up.was_missed(run.due_at, job, present)


def outage_bounds(run: Run, job: Job, present: Present) -> list[Instant]:
    """Returns the occurrence times, without jitter, that bound what each outage missed."""
    offset, grace = run.due_at - run.scheduled_at, job.definition.catch_up_grace
    return [
        bound - offset
        for outage in present.outages
        if outage.began + 1 < outage.ended - grace
        for bound in (outage.began + 1, outage.ended - grace)
    ]


def split(locked_job: LockedJob, run: Run, bounds: Iterable[Instant]) -> list[Run]:
    """Splits a stretch at each occurrence time in `bounds`, and returns the parts, oldest first."""
    assert run.stretch
    timetable, until = run.stretch.timetable, run.stretch.until
    parts = [run]
    for bound in sorted(bounds):
        former, first = parts[-1], timetable.next_after(bound - 1)
        if bound <= former.scheduled_at or first is None or first > until:
            continue
        shorter = replace(run.stretch, until=bound - 1)
        locked_job.revise(replace(former, stretch=shorter, following=first))
        due_at = first + timetable.offset
        id = run_id(first, run.id)
        parts.append(
            replace(run, id=id, version=1, scheduled_at=first, due_at=due_at, ready_at=due_at)
        )
        locked_job.record(RunStaged(parts[-1]))
    return [locked_job.runs[part.id] for part in parts]


def apply_outages(locked_job: LockedJob, run: Run, present: Present) -> None:
    """Applies the catch-up policy to a stretch now, and marks it so that it is not applied again.

    This is done before a tenant moves, since the new cell has other outages on record.
    """
    if run.stretch is None or run.stretch.is_decided:
        return
    job = locked_job.job
    for part in split(locked_job, run, outage_bounds(run, job, present)):
        assert part.stretch
        decided = replace(part, stretch=replace(part.stretch, is_decided=True))
        if not is_catch_up(part, job, present):
            locked_job.revise(decided)
        elif job.definition.catch_up == "all":
            locked_job.revise(replace(decided, trigger="catch_up", background=True))
        else:
            catch_up.expand(locked_job, part, _RUNS_OF_AN_OUTAGE, present)
