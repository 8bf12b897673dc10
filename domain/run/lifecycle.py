"""The changes of a run's state other than by its attempts. Each function returns the event."""

from msgspec.structs import replace

from domain.errors import WrongState
from domain.job.definition import Definition
from domain.run.events import (
    CancelRequested,
    RunCancelled,
    RunExpired,
    RunRetried,
    RunSkipped,
    RunStaged,
    RunWithdrawn,
)
from domain.run.run import Run, SkipReason
from domain.run.timing import is_expired, unclaimed_status
from domain.times import Instant, format_instant


def stage(run: Run, former: Run | None) -> RunStaged | None:
    """Creates a run, unless `former`, the stored run with its id, exists and is not withdrawn."""
    if former is None:
        return RunStaged(run)
    if former.status != "withdrawn":
        return None
    if (former.job_created_at, former.due_at) == (run.job_created_at, run.due_at):
        # The job's spell of lateness may rest on this run, and a rebuild must find it there.
        run = replace(run, timeliness=former.timeliness)
    return RunStaged(replace(run, version=former.version + 1))


def withdraw(run: Run, now: Instant) -> RunWithdrawn:
    """Ends a run so that history does not show it, and its occurrence can be staged again."""
    return RunWithdrawn(replace(_ended(run, now), status="withdrawn"))


def skip(run: Run, reason: SkipReason, now: Instant) -> RunSkipped:
    return RunSkipped(replace(_ended(run, now), status="skipped", skip_reason=reason))


def expire(run: Run, now: Instant) -> RunSkipped | RunExpired:
    """Ends a run that is past its `start_by`: as skipped if it never started, or else as failed."""
    if run.attempt is None:
        return skip(run, "expired", now)
    return RunExpired(replace(_ended(run, now), status="failed"))


def cancel(run: Run, now: Instant) -> RunCancelled | CancelRequested | None:
    """Cancels a run or, if an attempt is running, asks that attempt's owner to stop.

    Returns None if that was already asked, and raises WrongState if the run has ended. A stretch
    becomes one cancelled run that counts all of its occurrences.
    """
    if not run.is_open:
        raise WrongState(f"the run has already ended: it is {run.status}")
    if run.status == "running":
        if run.cancel_requested:
            return None
        return CancelRequested(replace(run, version=run.version + 1, cancel_requested=True))
    if run.stretch:
        count = run.stretch.timetable.count(run.scheduled_at - 1, run.stretch.until)
        run = replace(run, occurrences=count, stretch=None)
    return RunCancelled(replace(_ended(run, now), status="cancelled"))


def retry(run: Run, definition: Definition, now: Instant) -> RunRetried:
    """Reopens a failed or cancelled run as a background run, with all of its attempts anew.

    Raises WrongState for a run that has another status, stands for many occurrences or has expired.
    """
    if run.status not in ("failed", "cancelled"):
        raise WrongState(f"only a failed or cancelled run can be retried; this one is {run.status}")
    if run.occurrences > 1:
        raise WrongState(
            f"the run stands for {run.occurrences:,} occurrences; backfill the job to run them"
        )
    start_by = run.start_by_under(definition)
    if start_by is not None and is_expired(start_by, now):
        raise WrongState(
            f"the run expired at {format_instant(start_by)};"
            " raise the job's expires_after_seconds, or trigger a new run"
        )
    return RunRetried(
        replace(
            run,
            version=run.version + 1,
            status=unclaimed_status(has_had_attempt=run.attempt is not None),
            ready_at=max(now, run.due_at),
            ended_at=None,
            failures=0,
            losses=0,
            cancel_requested=False,
            missable=False,
            background=True,
        )
    )


def _ended(run: Run, now: Instant) -> Run:
    return replace(run, version=run.version + 1, ended_at=now, waits_for=None)
