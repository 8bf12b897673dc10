"""Runs, as people read them, and as they change."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from infra.cli import terminal
from infra.cli.exits import Exit
from infra.cli.terminal import format_time
from infra.cli.values import format_duration
from tickwell_client import Attempt, Client, Run, RunWithAttempts, Unavailable

_POLL_SECONDS = 1
_WAITS = {
    "worker": "a worker",
    "throttle": "its throttle",
    "limit": "the tenant's limits",
    "overlap": "the job's previous run",
    "resume": "the job to be resumed",
}


def print_runs(runs: Sequence[Run], *, with_tenant: bool) -> None:
    first = 0 if with_tenant else 1
    rows = (
        (
            run.tenant,
            run.id,
            run.job_id,
            run.status,
            format_time(run.scheduled_at),
            run.attempt_count,
            "-" if run.duration_seconds is None else format_duration(run.duration_seconds),
            terminal.shorten(_reason(run)),
        )[first:]
        for run in runs
    )
    headings = ("TENANT", "ID", "JOB", "STATUS", "SCHEDULED", "ATTEMPTS", "TOOK", "REASON")
    terminal.table(headings[first:], rows)


def print_run(run: RunWithAttempts, as_json: bool) -> None:
    if as_json:
        terminal.print_json(run)
        return
    stopping = run.cancel_requested and run.ended_at is None
    late = run.started_at and max((run.started_at - run.due_at).total_seconds(), 0)
    terminal.details(
        {
            "Run": run.id,
            "Job": f"{run.job_id}, version {run.job_version}",
            "Status": f"{run.status}, asked to stop" if stopping else run.status,
            "Reason": _waiting(run) if run.attempts else _reason(run),
            "Queue": run.queue,
            "Trigger": run.trigger,
            "Scheduled": format_time(run.scheduled_at),
            "Started": run.started_at
            and f"{format_time(run.started_at)}, {format_duration(late or 0)} after it was due",
            "Ended": format_time(run.ended_at),
            "Next attempt": format_time(run.next_attempt_at),
        }
    )
    for attempt in run.attempts:
        terminal.say()
        terminal.details(
            {
                "Attempt": f"{attempt.number}, by {attempt.holder}",
                "Outcome": attempt.outcome or "running",
                "Started": format_time(attempt.started_at),
                "Took": _took(attempt),
                "HTTP status": attempt.http_status,
                "Error": attempt.error,
                "Output": attempt.output,
            }
        )


def follow_run(
    client: Client, run_id: str, as_json: bool, expected_status: str = "succeeded"
) -> NoReturn:
    """Tells of each change, prints the ended run, and exits by how it ended."""
    run, told = client.get_run(run_id, fresh=True), None
    while run.ended_at is None:
        if _progress(run) != told:
            told = _progress(run)
            terminal.note(_status_line(run))
        time.sleep(_POLL_SECONDS)
        with suppress(Unavailable):  # A run outlasts a node's restart, so this does too.
            run = client.get_run(run_id)
    print_run(run, as_json)
    raise SystemExit(0 if run.status == expected_status else Exit.RUN_UNSUCCESSFUL)


def follow_runs(newest: Callable[[], Iterable[Run]], backlog: int, as_json: bool) -> NoReturn:
    """The last `backlog` runs, oldest first, and then a line for each change."""
    runs = list(newest())
    told = {run.id: _progress(run) for run in runs[backlog:]}
    while True:
        for run in reversed(runs):
            if told.get(run.id) == _progress(run):
                continue
            if as_json:
                terminal.print_json(run, one_line=True)
            else:
                terminal.say(_status_line(run))
        told = {run.id: _progress(run) for run in runs}
        time.sleep(_POLL_SECONDS)
        try:
            runs = list(newest())
        except Unavailable as error:
            terminal.note(f"Trying again: {error}")


def _progress(run: Run) -> tuple[str, int]:
    return run.status, run.attempt_count


def _status_line(run: Run) -> str:
    attempt = f"attempt {run.attempt_count}" if run.attempt_count > 1 else None
    again = f"again at {format_time(run.next_attempt_at)}" if run.next_attempt_at else None
    reason = terminal.shorten(_reason(run))
    parts = (format_time(run.scheduled_at), run.id, run.job_id, run.status, attempt, reason, again)
    return "  ".join(filter(None, parts))


def _reason(run: Run) -> str | None:
    if run.occurrences > 1:
        return f"{run.skip_reason}, {run.occurrences:,} occurrences"
    if run.waiting_for:
        return "; ".join(filter(None, (_waiting(run), run.error)))
    return run.skip_reason or run.error


def _waiting(run: Run) -> str | None:
    """Says why a due run has not started. A word from a later release is shown as it is."""
    if run.waiting_for is None:
        return None
    return f"waiting for {_WAITS.get(run.waiting_for, run.waiting_for)}"


def _took(attempt: Attempt) -> str:
    if attempt.ended_at:
        return format_duration(max((attempt.ended_at - attempt.started_at).total_seconds(), 0))
    return "-"
