"""Turns rows of runs into the API's form, by way of the domain's `public_form`.

The view `runs` computes the same fields in SQL. The API does not use those expressions, because
ClickHouse takes longer to plan them than to read a page.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from domain.run.attempt import Attempt
from domain.run.public import public_form
from domain.run.run import CLAIMABLE, ENDED, Run
from domain.run.timing import is_claimed_ahead, unclaimed_status
from projections import expressions, waiting
from queries.context import QueryContext, Row

# The columns that are fields of `Run` under the same name.
_AS_STORED = (
    *("tenant", "id", "job_id", "job_version", "target_type", "trigger", "queue"),
    *("cancel_requested", "skip_reason", "occurrences", "idle"),
)
_STORED = (
    *_AS_STORED,
    *("status", "error", "attempt", "waits_for"),
    *("due_after", "lateness", "duration", "retry_after", "attempt_after"),
)
# What to select from the runs `r`, for `serialize_runs`.
RUN_COLUMNS = expressions.selected(
    {name: f"r.{name}" for name in _STORED}
    | {"instant": expressions.SCHEDULED, "now": expressions.NOW_INSTANT}
)


def serialize_runs(context: QueryContext, rows: Sequence[Row]) -> list[Row]:
    """Returns the public form of each row. Most pages need no further query."""
    runs = [_run_of(row) for row in rows]
    # The first release stored a run's queue in `runs_by_time` only.
    without_queue = [run for run in runs if run.target_type == "queue" and run.queue is None]
    queues = _look_up(context, without_queue, "r.queue")
    runs = [replace(run, queue=queues[run.id]) if run.id in queues else run for run in runs]

    reasons: dict[str, object] = {}
    ready = []
    for run, row in zip(runs, rows, strict=True):
        if run.status in CLAIMABLE and run.ready_at > row["now"]:
            reasons[run.id] = None
        elif run.status in CLAIMABLE and not run.waits_for:
            ready.append(run)
    if limited := _of_limited_tenants(context, ready):
        reasons |= _look_up(context, limited, waiting.waiting_for("tenant IN %(tenants)s"))
    return [
        public_form(run) | ({"waiting_for": reasons[run.id]} if run.id in reasons else {})
        for run in runs
    ]


def _run_of(row: Row) -> Run:
    """Returns as much of a run as users see. One that is claimed ahead is as before its claim."""
    status, attempts = row["status"], row["attempt"]
    due_at = row["instant"] + row["due_after"]
    started_at = due_at + row["lateness"]
    attempt_at = started_at + row["attempt_after"]
    ready_at = due_at + row["retry_after"]
    if status == "running" and is_claimed_ahead(attempt_at, row["now"]):
        attempts -= 1
        status, ready_at = unclaimed_status(has_had_attempt=attempts > 0), attempt_at
    ended_at = started_at + row["duration"] if status in ENDED else None
    error = None if status == "running" else row["error"]
    return Run(
        **{name: row[name] for name in _AS_STORED},
        status=status,
        scheduled_at=row["instant"],
        due_at=due_at,
        ready_at=ready_at,
        started_at=started_at if attempts else None,
        ended_at=ended_at,
        attempt=Attempt(attempts, "", attempt_at, ended_at, error=error) if attempts else None,
        waits_for=row["waits_for"] or None,
        # No public field depends on these.
        version=0,
        job_created_at=0,
        priority="medium",
    )


def _of_limited_tenants(context: QueryContext, runs: list[Run]) -> list[Run]:
    """Returns those of the runs whose tenants have ever set limits or a throttle."""
    if not runs:
        return []
    rows = context.rows(
        "SELECT DISTINCT tenant FROM limits WHERE tenant IN %(tenants)s",
        tenants=list({run.tenant for run in runs}),
    )
    limited = {row["tenant"] for row in rows}
    return [run for run in runs if run.tenant in limited]


def _look_up(context: QueryContext, runs: list[Run], expression: str) -> Row:
    """Returns the value of an expression on `runs_by_time` for each run, by the run's id."""
    if not runs:
        return {}
    times = ", ".join(map(expressions.time, {run.scheduled_at for run in runs}))
    rows = context.rows(
        f"SELECT r.id AS id, {expression} AS value FROM runs_by_time AS r FINAL"
        f" WHERE r.tenant IN %(tenants)s AND r.scheduled_at IN ({times}) AND r.id IN %(ids)s",
        tenants=list({run.tenant for run in runs}),
        ids=[run.id for run in runs],
    )
    return {row["id"]: row["value"] for row in rows}
