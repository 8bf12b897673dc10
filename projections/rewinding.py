"""Which rows may tell of events that a restore of Postgres has undone.

Those rows must go before a rebuild: their versions are used again, and the higher would stand.
"""

from domain.times import Instant
from projections import expressions, hourly, last_outcomes
from projections.layout import Layout

_DUE = "toUnixTimestamp64Milli(scheduled_at) + due_after"


def forget_since(layout: Layout, since: Instant) -> list[str]:
    """Statements that leave only what had ended before `since`, and what a rebuild renews."""
    # A run that is not stored as ended may be of any age; Postgres has it if it is real.
    has_ended = expressions.HAS_ENDED.removeprefix("r.")
    run = f"NOT ({has_ended}) OR {_DUE} + lateness + duration >= {since}"
    job = f"updated_at >= {expressions.time(since)}"
    doubtful = {
        "runs_by_time": run,
        "runs_by_job": run,
        "setbacks": f"{_DUE} + lateness + attempt_after + attempt_duration >= {since}",
        "job_versions": job,
        "job_states": job,
        "last_outcomes": f"since >= {since}",
        "calendar_versions": f"changed_at >= {since}",
        # Only live jobs need theirs, and Postgres has every live job.
        "next_occurrences": "true",
        # Each relay tells them again when it starts.
        "homes": "true",
        # Postgres has every tenant's and every throttle's events.
        "limits": "true",
        "polls": f"polled_at >= {since}",
        "set_aside": f"set_aside_at >= {expressions.time(since)}",
    }
    database = f"`{layout.database}`"
    return [
        *(
            f"ALTER TABLE {layout.stored(table)} {layout.everywhere}"
            f" DELETE WHERE {condition} SETTINGS mutations_sync = 2"
            for table, condition in doubtful.items()
        ),
        hourly.change_every_hour(f"{database}."),
        last_outcomes.refill(f"{database}."),
        # A job that Postgres has pruned may have been hidden by an undone one with the same id.
        f"INSERT INTO {database}.job_states SELECT * FROM {database}.job_versions"
        " WHERE status IN ('completed', 'deleted')",
    ]
