"""Decides when a job's spell of lateness begins and ends, for `on_failure.late_after_seconds`.

A spell begins with a late run, and ends when a run that fell due after every late one starts in
time and succeeds. Runs are judged by due time and not in the order in which they are seen. So old
runs that catch up behind on-time ones do not begin spell after spell.

Nothing polls for lateness: a waiting run's `late_at` is among the times at which the reaper reviews
it. A backlog's occurrences that have no runs need no watching, since an older run is ahead of them.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from domain.job_runs import notices
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run.run import Run
from domain.times import Instant


def has_become_late(run: Run, now: Instant) -> bool:
    """Whether the run has waited past its `late_at`, and has yet to be counted as late."""
    return (until := run.watched_until) is not None and now > until


def judge_runs(locked_job: LockedJob, now: Instant) -> None:
    """Counts the runs that have become late or have just ended, and stages the notices."""
    if locked_job.job.definition.late_after is None and not locked_job.cursor.is_late:
        return
    waiting = [run for run in locked_job.runs.values() if has_become_late(run, now)]
    for run in sorted(waiting + locked_job.ended, key=lambda run: run.due_at):
        if run.notice or run.timeliness or not locked_job.owns(run):
            continue
        late_at = run.late_at_under(locked_job.job.definition)
        if late_at is not None and _is_late(run, late_at):
            _count(locked_job, replace(run, timeliness="late"), now)
        elif run.status == "succeeded" and locked_job.cursor.is_late:
            _count(locked_job, replace(run, timeliness="recovered"), now)


def deciding_run(runs: Iterable[Run]) -> Run | None:
    """Returns the one of a job's runs that says whether the job is in a spell, for a rebuild."""
    counted = (run for run in runs if run.timeliness)
    return max(counted, key=lambda run: (run.due_at, run.timeliness == "recovered"), default=None)


def cursor_after(cursor: Cursor, run: Run) -> Cursor:
    """Returns the cursor with the state of the spell as that counted run leaves it."""
    return replace(cursor, is_late=run.timeliness == "late", spell_due_at=run.due_at)


def _is_late(run: Run, late_at: Instant) -> bool:
    """For a run that has become late while it waits, or has ended."""
    if run.started_at is not None:
        # An attempt that was claimed in time can still be sent late.
        return run.started_at > late_at
    return run.is_open or run.skip_reason in ("missed", "expired")


def _count(locked_job: LockedJob, run: Run, now: Instant) -> None:
    before = locked_job.cursor
    is_latest = before.spell_due_at is None or run.due_at > before.spell_due_at
    # A late run is marked even if it changes nothing, so that the reaper does not review it again.
    if is_latest or run.timeliness == "late":
        locked_job.revise(run)
    if is_latest:
        locked_job.cursor = cursor_after(before, run)
        if locked_job.cursor.is_late != before.is_late:
            notices.notify(locked_job, "recovered" if before.is_late else "late", run, now)
