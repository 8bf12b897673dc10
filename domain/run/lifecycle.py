"""How a run changes between its attempts. Each function gives the event."""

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
    """`former` is the stored run of this id. Only a withdrawn one makes way."""
    if former is None:
        return RunStaged(run)
    if former.status == "withdrawn":
        return RunStaged(replace(run, version=former.version + 1))
    return None


def withdraw(run: Run, now: Instant) -> RunWithdrawn:
    return RunWithdrawn(replace(_ended(run, now), status="withdrawn"))


def skip(run: Run, reason: SkipReason, now: Instant) -> RunSkipped:
    return RunSkipped(replace(_ended(run, now), status="skipped", skip_reason=reason))


def expire(run: Run, now: Instant) -> RunSkipped | RunExpired:
    if run.attempt is None:
        return skip(run, "expired", now)
    return RunExpired(replace(_ended(run, now), status="failed"))


def cancel(run: Run, now: Instant) -> RunCancelled | CancelRequested | None:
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
