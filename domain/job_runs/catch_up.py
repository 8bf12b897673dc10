"""Which occurrences an outage missed, and what the job's policy makes of them."""

from msgspec import Struct
from msgspec.structs import replace

from domain.job.job import Job
from domain.job_runs import new_runs
from domain.job_runs.locked_job import LockedJob
from domain.run import lifecycle
from domain.run.run import Run
from domain.schedule.timetable import Timetable
from domain.times import Instant


class Outage(Struct, frozen=True, gc=False):
    began: Instant
    ended: Instant


class Present(Struct, frozen=True, gc=False):
    """The database's time, and the outages before it."""

    now: Instant
    past_outages: tuple[Outage, ...] = ()
    # The schedulers' last sign of life, if none of them has a lease now.
    silent_since: Instant | None = None

    @property
    def outages(self) -> tuple[Outage, ...]:
        if self.silent_since is None:
            return self.past_outages
        return (Outage(self.silent_since, self.now), *self.past_outages)


def is_missed(run: Run, job: Job, present: Present) -> bool:
    """Whether the policy has something to do. Until an outage ends, its latest keeps changing."""
    if not run.missable or run.attempt:
        return False
    until = _missed_until(run.due_at, job, present)
    return until is not None and not (run.trigger == "catch_up" and _is_wanted(run, job, until))


def was_missed(due_at: Instant, job: Job, present: Present) -> bool:
    return _missed_until(due_at, job, present) is not None


def may_have_missed(job: Job, since: Instant, present: Present) -> bool:
    """Whether an outage was long enough to miss an occurrence that is due at `since` or later."""
    grace = job.definition.catch_up_grace
    return any(max(outage.began, since) < outage.ended - grace for outage in present.outages)


def apply_policy(locked_job: LockedJob, run: Run, present: Present) -> None:
    """Skip a missed run, or make it a catch-up run."""
    job = locked_job.job
    if _is_wanted(run, job, _missed_until(run.due_at, job, present) or 0):
        locked_job.revise(replace(run, trigger="catch_up", background=True))
    else:
        locked_job.record(lifecycle.skip(replace(run, trigger="schedule"), "missed", present.now))


def end_the_plan(locked_job: LockedJob, now: Instant) -> None:
    """The occurrences that are not yet due are void, so the one before them is the latest."""

    def is_last(run: Run) -> bool:
        return run.missable and not run.attempt and (_following_due_at(run) or now) > now

    locked_job.to_stage = [
        replace(run, following=None) if is_last(run) else run for run in locked_job.to_stage
    ]
    for run in list(locked_job.runs.values()):
        if run.is_open and is_last(run):
            locked_job.revise(replace(run, following=None))


def expand(locked_job: LockedJob, run: Run, most: int, present: Present) -> None:
    """Want up to `most` runs for the oldest occurrences of a stretch, and shorten it by them."""
    if run.stretch is None or run.status != "stretch":
        return
    timetable, until = run.stretch.timetable, run.stretch.until
    at: Instant | None = run.scheduled_at
    is_missable = not run.stretch.is_decided
    for _ in range(most):
        if at is None or at > until:
            break
        last = at
        if is_missable:
            last = _last_to_share_a_run(at, until, timetable, locked_job.job, present)
        following = timetable.next_after(last)
        if following is not None and following > until:
            following = run.following
        new = new_runs.occurrence(locked_job.job, at, at + timetable.offset, following)
        count = 1 if last == at else timetable.count(at - 1, last)
        new = replace(new, trigger=run.trigger, background=run.background)
        locked_job.to_stage.append(replace(new, missable=is_missable, occurrences=count))
        at = following
    if at is None or at > until:
        locked_job.record(lifecycle.withdraw(run, present.now))
    else:
        locked_job.revise(replace(run, scheduled_at=at, due_at=at + timetable.offset))


def _is_wanted(run: Run, job: Job, missed_until: Instant) -> bool:
    policy, following = job.definition.catch_up, _following_due_at(run)
    return policy == "all" or (policy == "once" and (following is None or following > missed_until))


def _following_due_at(run: Run) -> Instant | None:
    return None if run.following is None else run.following + run.due_at - run.scheduled_at


def _last_to_share_a_run(
    at: Instant, until: Instant, timetable: Timetable, job: Job, present: Present
) -> Instant:
    """Occurrences that will be skipped together stand as one run."""
    missed_until = _missed_until(at + timetable.offset, job, present)
    if missed_until is None or job.definition.catch_up == "all":
        return at
    last = min(missed_until - timetable.offset, until)
    if job.definition.catch_up == "once":
        last = (timetable.last(at - 1, last) or at) - 1
    return max(at, last)


def _missed_until(due_at: Instant, job: Job, present: Present) -> Instant | None:
    """If an outage missed this due time, the last due time that it missed."""
    grace = job.definition.catch_up_grace
    if present.now - due_at <= grace:
        return None
    for outage in present.outages:
        if outage.began < due_at < outage.ended - grace:
            return outage.ended - grace - 1
    return None
