"""A stored run as the API shows it.

`expressions.RUN` says the same in SQL for the views, and a test holds the two together. It is
said again here because ClickHouse takes longer to plan those expressions than to read a page.
"""

from domain.run.run import ENDED
from domain.run.timing import is_claimed_ahead, unclaimed_status
from domain.times import SECOND, format_instant
from projections import expressions
from queries.context import Row

_AS_STORED = ("tenant", "id", "job_id", "job_version", "target_type", "trigger")
_STORED = (
    *_AS_STORED,
    *("status", "cancel_requested", "error", "skip_reason", "occurrences", "attempt"),
    *("due_after", "lateness", "duration", "idle", "retry_after", "attempt_after"),
)
# What to select from the runs `r`.
RUN_COLUMNS = expressions.selected(
    {name: f"r.{name}" for name in _STORED}
    | {"instant": expressions.SCHEDULED, "now": expressions.NOW_INSTANT}
)


def run_form(row: Row) -> Row:
    status, attempts = row["status"], row["attempt"]
    due = row["instant"] + row["due_after"]
    start = due + row["lateness"]
    next_attempt = due + row["retry_after"]
    if status == "running" and is_claimed_ahead(start + row["attempt_after"], row["now"]):
        attempts -= 1
        status = unclaimed_status(has_had_attempt=attempts > 0)
        next_attempt = start + row["attempt_after"]
    return {name: row[name] for name in _AS_STORED} | {
        "status": status,
        "cancel_requested": row["cancel_requested"],
        "scheduled_at": format_instant(row["instant"]),
        "due_at": format_instant(due),
        "started_at": format_instant(start) if attempts else None,
        "ended_at": format_instant(start + row["duration"]) if status in ENDED else None,
        "duration_seconds": (row["duration"] - row["idle"]) / SECOND
        if attempts and status in ENDED
        else None,
        "attempt_count": attempts,
        "next_attempt_at": format_instant(next_attempt) if status == "retrying" else None,
        "error": None if status == "running" else row["error"],
        "skip_reason": row["skip_reason"],
        "occurrences": row["occurrences"],
    }
