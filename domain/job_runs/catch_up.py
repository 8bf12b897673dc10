"""Decides which occurrences an outage missed, and applies the job's `catch_up` policy to them."""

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
    """A period in which no scheduler had a lease, so that no run could start."""

    began: Instant
    ended: Instant


class Present(Struct, frozen=True, gc=False):
    """The database's current time, with the scheduler outages up to that time."""

    now: Instant
    past_outages: tuple[Outage, ...] = ()
    # When a scheduler last renewed its lease. It is None unless all their leases have ended.
    silent_since: Instant | None = None

    @property
    def outages(self) -> tuple[Outage, ...]:
        """The past outages and, if no scheduler has a lease now, the one that is going on."""
        if self.silent_since is None:
            return self.past_outages
        return (Outage(self.silent_since, self.now), *self.past_outages)


def is_missed(run: Run, job: Job, present: Present) -> bool:
    """Whether an outage missed the run, and the catch-up policy has yet to be applied to it.

    While an outage lasts, later occurrences are missed too. So under `once` a catch-up run is
    missed again when it is no longer the latest.
    """
    if not run.missable or run.attempt:
        return False
    until = _missed_until(run.due_at, job, present)
    return until is not None and not (run.trigger == "catch_up" and _is_caught_up(run, job, until))


def was_missed(due_at: Instant, job: Job, present: Present) -> bool:
    """Whether that due time fell in an outage, more than the job's grace before its end."""
    return _missed_until(due_at, job, present) is not None


def may_have_missed(job: Job, since: Instant, present: Present) -> bool:
    """Whether an outage was long enough to miss an occurrence that is due at `since` or later."""
    grace = job.definition.catch_up_grace
    return any(max(outage.began, since) < outage.ended - grace for outage in present.outages)


def apply_policy(locked_job: LockedJob, run: Run, present: Present) -> None:
    """Makes a missed run a catch-up run or skips it, as the job's `catch_up` policy says."""
    job = locked_job.job
    if _is_caught_up(run, job, _missed_until(run.due_at, job, present) or 0):
        locked_job.revise(replace(run, trigger="catch_up", background=True))
    else:
        locked_job.record(lifecycle.skip(replace(run, trigger="schedule"), "missed", present.now))


def mark_last_occurrence(locked_job: LockedJob, now: Instant) -> None:
    """Clears `following` on the last due occurrence, when a job is paused or gets a new schedule.

    The occurrences after it will not happen, so `catch_up: once` must take it for the latest one.
    """

    def is_last(run: Run) -> bool:
        return run.missable and not run.attempt and (_following_due_at(run) or now) > now

    locked_job.to_stage = [
        replace(run, following=None) if is_last(run) else run for run in locked_job.to_stage
    ]
    for run in list(locked_job.runs.values()):
        if run.is_open and is_last(run):
            locked_job.revise(replace(run, following=None))


def expand(locked_job: LockedJob, run: Run, limit: int, present: Present) -> None:
    """Adds up to `limit` runs for the oldest occurrences of a stretch to `to_stage`.

    The stretch is shortened by those occurrences, and is withdrawn when it has none left.
    """
    if run.stretch is None or run.status != "stretch":
        return
    timetable, until = run.stretch.timetable, run.stretch.until
    at: Instant | None = run.scheduled_at
    is_missable = not run.stretch.is_decided
    for _ in range(limit):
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


def _is_caught_up(run: Run, job: Job, missed_until: Instant) -> bool:
    """Whether the job's policy lets this missed run start."""
    policy, following = job.definition.catch_up, _following_due_at(run)
    return policy == "all" or (policy == "once" and (following is None or following > missed_until))


def _following_due_at(run: Run) -> Instant | None:
    return None if run.following is None else run.following + run.due_at - run.scheduled_at


def _last_to_share_a_run(
    at: Instant, until: Instant, timetable: Timetable, job: Job, present: Present
) -> Instant:
    """Returns the last occurrence for which the run of the occurrence `at` will stand.

    Consecutive occurrences that will all be skipped share one run.
    """
    missed_until = _missed_until(at + timetable.offset, job, present)
    if missed_until is None or job.definition.catch_up == "all":
        return at
    last = min(missed_until - timetable.offset, until)
    if job.definition.catch_up == "once":
        last = (timetable.last(at - 1, last) or at) - 1
    return max(at, last)


def _missed_until(due_at: Instant, job: Job, present: Present) -> Instant | None:
    """Returns the last due time that an outage missed, if that outage also missed `due_at`."""
    grace = job.definition.catch_up_grace
    if present.now - due_at <= grace:
        return None
    for outage in present.outages:
        if outage.began < due_at < outage.ended - grace:
            return outage.ended - grace - 1
    return None
