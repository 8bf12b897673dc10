"""Which of a job's runs may be claimed: the rules of pause and of overlap.

Under any overlap policy but `allow`, one run at a time has the turn. The others are marked with
what they wait for, which keeps them out of every claim. The run with the turn bears the job's
present version, which tells it from runs that a change of the policy has not reached yet.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from domain.job.job import Job
from domain.job_runs import stretches
from domain.job_runs.catch_up import Present
from domain.job_runs.locked_job import LockedJob
from domain.run import lifecycle
from domain.run.run import CLAIMABLE, Run, WaitsFor
from domain.times import Instant


def give_turns(locked_job: LockedJob, present: Present) -> None:
    policy, now = locked_job.job.definition.overlap, present.now
    if policy == "skip":
        _skip_overlapped(locked_job, now)
    elif policy == "replace":
        _cancel_replaced(locked_job, now)
    line = [] if policy == "allow" else _line(locked_job)
    first = min(line, key=lambda run: _place(run, now)) if line else None
    all_wait = first and (
        locked_job.is_line_unknown or _is_behind_a_stretch(locked_job, first, present)
    )
    for run in list(locked_job.runs.values()):
        if run.status not in CLAIMABLE:
            continue
        waits_for: WaitsFor | None = None
        if _is_held(locked_job.job, run):
            waits_for = "resume"
        elif first and (run is not first or all_wait) and not run.notice:
            waits_for = "time" if run.due_at > now else "turn"
        if waits_for != run.waits_for:
            locked_job.revise(replace(run, waits_for=waits_for))


def confirm_the_turn(locked_job: LockedJob) -> None:
    """Call it after the job's last event of the transaction."""
    job = locked_job.job
    for run in _line(locked_job):
        if run.status in CLAIMABLE and not run.waits_for and run.job_version != job.version:
            locked_job.revise(replace(run, job_version=job.version))


def may_not_start(run: Run, job: Job) -> bool:
    """For a run that was last settled under an earlier version of its job."""
    return _is_held(job, run) or (job.definition.overlap != "allow" and not run.notice)


def is_cut_short(locked_job: LockedJob, front: Sequence[Run], limit: int, now: Instant) -> bool:
    """Whether `front`, with up to `limit` runs of each kind, is too little to give the turn by."""
    policy = locked_job.job.definition.overlap
    if policy == "allow":
        return False
    if sum(not run.waits_for and not run.stretch for run in front) >= limit:
        return True
    in_line = [run for run in front if run.waits_for in ("time", "turn") and not run.background]
    return policy == "replace" and sum(run.due_at <= now for run in in_line) >= limit


def must_look_further(locked_job: LockedJob) -> bool:
    """Whether the job would stand still, unless the runs behind those in hand are settled."""
    line = _line(locked_job)
    if locked_job.is_line_unknown:
        return not any(run.status == "running" for run in line)
    return not line and any(not run.is_open for run in locked_job.runs.values())


def _line(locked_job: LockedJob) -> list[Run]:
    return [
        run
        for run in locked_job.runs.values()
        if (
            run.status == "running"
            or (run.status in CLAIMABLE and not _is_held(locked_job.job, run))
        )
        and not run.notice
        and locked_job.owns(run)
    ]


def _is_behind_a_stretch(locked_job: LockedJob, run: Run, present: Present) -> bool:
    """Under `queue`, older on-time occurrences go first even if they have no runs yet."""
    job = locked_job.job
    if job.definition.overlap != "queue" or job.status != "active":
        return False
    return (
        not run.background
        and not run.attempt
        and any(
            older.due_at < run.due_at and not stretches.is_catch_up(older, job, present)
            for older in stretches.loaded_stretches(locked_job)
        )
    )


def _is_held(job: Job, run: Run) -> bool:
    return job.status == "paused" and run.trigger not in ("manual", "notification")


def _place(run: Run, now: Instant) -> tuple[bool, bool, bool, bool, Instant, Instant]:
    # A run that is not yet due comes last. It has the turn if it is alone, to be claimed ahead.
    return (
        run.status != "running",
        run.due_at > now,
        run.background,
        run.attempt is None,
        run.due_at,
        run.scheduled_at,
    )


def _on_time_and_due(locked_job: LockedJob, now: Instant) -> list[Run]:
    """Background runs only wait their turn: they neither skip nor replace, nor are they."""
    return [run for run in _line(locked_job) if not run.background and run.due_at <= now]


def _skip_overlapped(locked_job: LockedJob, now: Instant) -> None:
    # A run that has just ended was still going when those due before its end fell due.
    free_since = max(
        (run.ended_at or 0 for run in locked_job.ended if _was_in_line(locked_job, run)), default=0
    )
    taken = False
    for run in sorted(_on_time_and_due(locked_job, now), key=lambda run: _place(run, now)):
        if run.attempt is None and (taken or run.due_at < free_since):
            locked_job.record(lifecycle.skip(run, "overlap", now))
        else:
            taken = True


def _was_in_line(locked_job: LockedJob, run: Run) -> bool:
    return bool(run.attempt) and not run.background and not run.notice and locked_job.owns(run)


def _cancel_replaced(locked_job: LockedJob, now: Instant) -> None:
    due = sorted(
        _on_time_and_due(locked_job, now), key=lambda run: (run.due_at, run.attempt is None)
    )
    for run in due[:-1]:
        locked_job.record(lifecycle.cancel(run, now))
