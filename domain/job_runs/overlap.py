"""Decides which of a job's runs may be claimed, under a pause and under its `overlap` policy.

Under any policy but `allow` a job has one *slot*, and only the run that has it may start. The runs
that compete for the slot are its *contenders*. All but one of them have `waits_for` set, which
hides them from claims. The run with the slot carries the job's current version, which tells it from
runs that a change of the policy has not reached yet.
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


def assign_slot(locked_job: LockedJob, present: Present) -> None:
    """Skips or cancels overlapping runs, and sets `waits_for` on each run that may not start."""
    policy, now = locked_job.job.definition.overlap, present.now
    if policy == "skip":
        _skip_overlapped(locked_job, now)
    elif policy == "replace":
        _cancel_replaced(locked_job, now)
    contenders = [] if policy == "allow" else _contenders(locked_job)
    first = min(contenders, key=lambda run: _slot_order(run, now)) if contenders else None
    all_wait = first and (
        locked_job.has_unloaded_contenders or _is_behind_a_stretch(locked_job, first, present)
    )
    for run in list(locked_job.runs.values()):
        if run.status not in CLAIMABLE:
            continue
        waits_for: WaitsFor | None = None
        if _is_paused(locked_job.job, run):
            waits_for = "resume"
        elif first and (run is not first or all_wait) and not run.notice:
            waits_for = "time" if run.due_at > now else "turn"
        if waits_for != run.waits_for:
            locked_job.revise(replace(run, waits_for=waits_for))


def stamp_slot_owner(locked_job: LockedJob) -> None:
    """Writes the job's current version into the run that has the slot, so that it can be claimed.

    Call it after the transaction's last event of the job.
    """
    job = locked_job.job
    for run in _contenders(locked_job):
        if run.status in CLAIMABLE and not run.waits_for and run.job_version != job.version:
            locked_job.revise(replace(run, job_version=job.version))


def may_not_start(run: Run, job: Job) -> bool:
    """Whether a pause or an overlap policy may hold back the run.

    It is asked of a run that was last reconciled under an earlier version of its job, and whose
    `waits_for` can therefore be out of date.
    """
    return _is_paused(job, run) or (job.definition.overlap != "allow" and not run.notice)


def may_have_unloaded_contenders(
    locked_job: LockedJob, loaded: Sequence[Run], limit: int, now: Instant
) -> bool:
    """Whether too few of the job's runs are loaded to tell which one gets the slot.

    `loaded` has the oldest open runs of each standing, up to `limit` of each.
    """
    policy = locked_job.job.definition.overlap
    if policy == "allow":
        return False
    if sum(not run.waits_for and not run.stretch for run in loaded) >= limit:
        return True
    waiting = [run for run in loaded if run.waits_for in ("time", "turn") and not run.background]
    return policy == "replace" and sum(run.due_at <= now for run in waiting) >= limit


def needs_more_runs_loaded(locked_job: LockedJob) -> bool:
    """Whether the job would stall unless runs beyond the loaded ones are reconciled."""
    contenders = _contenders(locked_job)
    if locked_job.has_unloaded_contenders:
        return not any(run.status == "running" for run in contenders)
    return not contenders and any(not run.is_open for run in locked_job.runs.values())


def _contenders(locked_job: LockedJob) -> list[Run]:
    """Returns the loaded runs that have the job's slot or wait for it. Notices need no slot."""
    return [
        run
        for run in locked_job.runs.values()
        if (
            run.status == "running"
            or (run.status in CLAIMABLE and not _is_paused(locked_job.job, run))
        )
        and not run.notice
        and locked_job.owns(run)
    ]


def _is_behind_a_stretch(locked_job: LockedJob, run: Run, present: Present) -> bool:
    """Whether, under `queue`, the run must wait for older on-time occurrences without runs yet."""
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


def _is_paused(job: Job, run: Run) -> bool:
    """Whether a pause of the job holds back the run. Triggered runs and notices go on."""
    return job.status == "paused" and run.trigger not in ("manual", "notification")


def _slot_order(run: Run, now: Instant) -> tuple[bool, bool, bool, bool, Instant, Instant]:
    """The sort key of contenders. The one with the lowest gets the slot."""
    # A run that is not yet due comes last. If it is alone it gets the slot, to be claimed ahead.
    return (
        run.status != "running",
        run.due_at > now,
        run.background,
        run.attempt is None,
        run.due_at,
        run.scheduled_at,
    )


def _on_time_and_due(locked_job: LockedJob, now: Instant) -> list[Run]:
    """Returns the contenders to which `skip` and `replace` apply. Background runs only wait."""
    return [run for run in _contenders(locked_job) if not run.background and run.due_at <= now]


def _skip_overlapped(locked_job: LockedJob, now: Instant) -> None:
    """Skips each unstarted run that fell due before the job's previous run had ended."""
    # A run that ended in this transaction still overlaps those that fell due before its end.
    free_since = max(
        (run.ended_at or 0 for run in locked_job.ended if _had_the_slot(locked_job, run)), default=0
    )
    taken = False
    for run in sorted(_on_time_and_due(locked_job, now), key=lambda run: _slot_order(run, now)):
        if run.attempt is None and (taken or run.due_at < free_since):
            locked_job.record(lifecycle.skip(run, "overlap", now))
        else:
            taken = True


def _had_the_slot(locked_job: LockedJob, run: Run) -> bool:
    """Whether this ended run was an on-time run of the job that had started."""
    return bool(run.attempt) and not run.background and not run.notice and locked_job.owns(run)


def _cancel_replaced(locked_job: LockedJob, now: Instant) -> None:
    """Cancels every due on-time run but the latest."""
    due = sorted(
        _on_time_and_due(locked_job, now), key=lambda run: (run.due_at, run.attempt is None)
    )
    for run in due[:-1]:
        locked_job.record(lifecycle.cancel(run, now))
