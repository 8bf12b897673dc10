"""Which of a job's runs may be claimed: the rules of pause and of overlap.

Under any overlap policy but `allow`, one run at a time has the turn. The others are marked with
what they wait for, which keeps them out of every claim. The run with the turn bears the job's
present version, which tells it from runs that a change of the policy has not reached yet.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from domain.agenda import stretches
from domain.agenda.agenda import Agenda
from domain.agenda.catch_up import Present
from domain.job.job import Job
from domain.run import lifecycle
from domain.run.run import CLAIMABLE, Run, WaitsFor
from domain.times import Instant


def give_turns(agenda: Agenda, present: Present) -> None:
    policy, now = agenda.job.definition.overlap, present.now
    if policy == "skip":
        _skip_overlapped(agenda, now)
    elif policy == "replace":
        _cancel_replaced(agenda, now)
    line = [] if policy == "allow" else _line(agenda)
    first = min(line, key=lambda run: _place(run, now)) if line else None
    all_wait = first and (agenda.is_line_unknown or _is_behind_a_stretch(agenda, first, present))
    for run in list(agenda.runs.values()):
        if run.status not in CLAIMABLE:
            continue
        waits_for: WaitsFor | None = None
        if _is_held(agenda.job, run):
            waits_for = "resume"
        elif first and (run is not first or all_wait) and not run.notice:
            waits_for = "time" if run.due_at > now else "turn"
        if waits_for != run.waits_for:
            agenda.revise(replace(run, waits_for=waits_for))


def confirm_the_turn(agenda: Agenda) -> None:
    """Call it after the job's last event of the transaction."""
    job = agenda.job
    for run in _line(agenda):
        if run.status in CLAIMABLE and not run.waits_for and run.job_version != job.version:
            agenda.revise(replace(run, job_version=job.version))


def may_not_start(run: Run, job: Job) -> bool:
    """For a run that was last settled under an earlier version of its job."""
    return _is_held(job, run) or (job.definition.overlap != "allow" and not run.notice)


def is_cut_short(agenda: Agenda, front: Sequence[Run], limit: int, now: Instant) -> bool:
    """Whether `front`, with up to `limit` runs of each kind, is too little to give the turn by."""
    policy = agenda.job.definition.overlap
    if policy == "allow":
        return False
    if sum(not run.waits_for and not run.stretch for run in front) >= limit:
        return True
    in_line = [run for run in front if run.waits_for in ("time", "turn") and not run.background]
    return policy == "replace" and sum(run.due_at <= now for run in in_line) >= limit


def must_look_further(agenda: Agenda) -> bool:
    """Whether the job would stand still, unless the runs behind those in hand are settled."""
    line = _line(agenda)
    if agenda.is_line_unknown:
        return not any(run.status == "running" for run in line)
    return not line and any(not run.is_open for run in agenda.runs.values())


def _line(agenda: Agenda) -> list[Run]:
    return [
        run
        for run in agenda.runs.values()
        if (run.status == "running" or (run.status in CLAIMABLE and not _is_held(agenda.job, run)))
        and not run.notice
        and agenda.owns(run)
    ]


def _is_behind_a_stretch(agenda: Agenda, run: Run, present: Present) -> bool:
    """Under `queue`, older on-time occurrences go first even if they have no runs yet."""
    job = agenda.job
    if job.definition.overlap != "queue" or job.status != "active":
        return False
    return (
        not run.background
        and not run.attempt
        and any(
            older.due_at < run.due_at and not stretches.is_catch_up(older, job, present)
            for older in stretches.in_hand(agenda)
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


def _on_time_and_due(agenda: Agenda, now: Instant) -> list[Run]:
    """Background runs only wait their turn: they neither skip nor replace, nor are they."""
    return [run for run in _line(agenda) if not run.background and run.due_at <= now]


def _skip_overlapped(agenda: Agenda, now: Instant) -> None:
    # A run that has just ended was still going when those due before its end fell due.
    free_since = max(
        (run.ended_at or 0 for run in agenda.ended if _was_in_line(agenda, run)), default=0
    )
    taken = False
    for run in sorted(_on_time_and_due(agenda, now), key=lambda run: _place(run, now)):
        if run.attempt is None and (taken or run.due_at < free_since):
            agenda.record(lifecycle.skip(run, "overlap", now))
        else:
            taken = True


def _was_in_line(agenda: Agenda, run: Run) -> bool:
    return bool(run.attempt) and not run.background and not run.notice and agenda.owns(run)


def _cancel_replaced(agenda: Agenda, now: Instant) -> None:
    due = sorted(_on_time_and_due(agenda, now), key=lambda run: (run.due_at, run.attempt is None))
    for run in due[:-1]:
        agenda.record(lifecycle.cancel(run, now))
