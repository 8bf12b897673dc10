"""The analysts' views. They hold no data, so a migration makes them all anew."""

from dataclasses import dataclass
from datetime import datetime

from domain.run.public import PUBLIC_FIELDS, PublicField
from domain.times import Duration
from projections import expressions, waiting
from projections.layout import Layout

_TIME = "DateTime64(3, 'UTC')"
_MAYBE_TIME = f"Nullable({_TIME})"
_TEXT, _MAYBE_TEXT = "String", "Nullable(String)"
_MAYBE_NUMBER = "Nullable(Float64)"
_TENANT = ("LowCardinality(String)", "The tenant.")
_JOB_ID = (_TEXT, "The job's id, which is unique within its tenant.")


@dataclass(frozen=True)
class View:
    name: str
    meaning: str
    # Each column's type and meaning.
    columns: dict[str, tuple[str, str]]


# A column's type follows from its field's, with these exceptions.
_RUN_TYPES = {
    "id": "UUID",
    "occurrences": "UInt64",
    **dict.fromkeys(("tenant", "target_type", "trigger"), "LowCardinality(String)"),
}
_TYPES: dict[object, str] = {bool: "Bool", int: "UInt32", float: "Float64", datetime: _TIME}


def _run_column(name: str, field: PublicField) -> tuple[str, str]:
    """Returns the type and meaning of the column for one of a run's public fields."""
    kind = _RUN_TYPES.get(name) or _TYPES.get(field.kind, _TEXT)
    return f"Nullable({kind})" if field.is_nullable else kind, field.meaning


RUNS = View(
    "runs",
    "One row for each run whose time has come.",
    {
        **{name: _run_column(name, field) for name, field in PUBLIC_FIELDS.items()},
        "lateness_seconds": (
            _MAYBE_NUMBER,
            "From due_at to its start, or if it never started to its end or the present."
            " NULL unless its trigger is schedule or catch_up.",
        ),
    },
)
ATTEMPTS = View(
    "attempts",
    "One row for each attempt that has started.",
    {
        "tenant": _TENANT,
        "job_id": _JOB_ID,
        "run_id": ("UUID", "The run's id."),
        "number": ("UInt32", "Its place among the run's attempts, from 1."),
        "holder": (_TEXT, "The node or worker that had it."),
        "started_at": (_TIME, "When it started."),
        "ended_at": (_MAYBE_TIME, "When it ended."),
        "outcome": (_MAYBE_TEXT, "succeeded, failed, timed_out, lost or cancelled."),
        "http_status": ("Nullable(UInt16)", "The status that an HTTP target answered."),
        "error": (_MAYBE_TEXT, "What went wrong."),
        "output": (_MAYBE_TEXT, "The first 4 KiB of the answer or report."),
    },
)
JOBS = View(
    "jobs",
    "One row for each job, as it is now. Deleted jobs are included.",
    {
        "tenant": _TENANT,
        "id": _JOB_ID,
        "version": ("UInt32", "Goes up with each change."),
        "status": (_TEXT, "active, paused, completed or deleted."),
        "paused_reason": (_MAYBE_TEXT, "requested or failures."),
        "outcome": (_MAYBE_TEXT, "The status of a completed job's last run."),
        "description": (_TEXT, "The tenant's own words."),
        "labels": ("Map(String, String)", "The job's labels."),
        "cron": (_MAYBE_TEXT, "The cron expression, if that is its kind of schedule."),
        "rrule": (_MAYBE_TEXT, "The recurrence rule, if that is its kind of schedule."),
        "every_seconds": (_MAYBE_NUMBER, "The interval, if that is its kind of schedule."),
        "timezone": (_TEXT, "The schedule's time zone."),
        "calendar": (_MAYBE_TEXT, "The calendar that the schedule names."),
        "target_type": (_TEXT, "http, queue or kafka."),
        "target": (_TEXT, "The URL with its keys masked, the queue or the topic."),
        "priority": (_TEXT, "high, medium or low."),
        "timeout_seconds": ("Float64", "The limit on one attempt."),
        "max_attempts": ("UInt32", "How many attempts a run may use."),
        "catch_up": (_TEXT, "skip, once or all."),
        "overlap": (_TEXT, "allow, skip, queue or replace."),
        "delivery": (_TEXT, "at_least_once or at_most_once."),
        "next_run_at": (_MAYBE_TIME, "When its next occurrence is due."),
        "created_at": (_TIME, "When it was created."),
        "updated_at": (_TIME, "When it last changed."),
        "deleted_at": (_MAYBE_TIME, "When it was deleted."),
        "paused_until": (_MAYBE_TIME, "When a paused job resumes by itself."),
        "pause_note": (_MAYBE_TEXT, "What was said about the pause."),
    },
)
UPCOMING_RUNS = View(
    "upcoming_runs",
    "The next occurrence of each active job.",
    {
        "tenant": _TENANT,
        "job_id": _JOB_ID,
        "scheduled_at": (_TIME, "The nominal time. It is in the past while planning is behind."),
        "due_at": (_TIME, "The nominal time plus the job's jitter."),
        "local_time": (_TEXT, "The nominal time in the job's time zone, with its offset."),
    },
)
FRESHNESS = View(
    "freshness",
    "One row, which says how recent the other views are.",
    {"as_of": (_TIME, "All that happened up to this time is in the views.")},
)
VIEWS = [RUNS, ATTEMPTS, JOBS, UPCOMING_RUNS, FRESHNESS]


def create_views(layout: Layout, history: Duration) -> list[str]:
    database = f"`{layout.database}`."
    selects = _selects(history, database)
    statements = []
    for view in VIEWS:
        columns = ", ".join(
            f"{name} {kind} COMMENT {_quoted(meaning)}"
            for name, (kind, meaning) in view.columns.items()
        )
        # With its definer's rights, so that an analyst needs none on the tables.
        statements.append(
            f"CREATE OR REPLACE VIEW {database}{view.name} {layout.everywhere} ({columns})"
            f" DEFINER = CURRENT_USER SQL SECURITY DEFINER"
            f" AS ({selects[view.name]}) COMMENT {_quoted(view.meaning)}"
        )
    return statements


def _selects(history: Duration, database: str) -> dict[str, str]:
    job = {name: f"j.{name}" for name in JOBS.columns} | {
        "id": "j.job_id",
        "every_seconds": "j.every / 1000",
        "timeout_seconds": "j.timeout / 1000",
        "next_run_at": "if(n.job_id = '' OR j.status != 'active', NULL,"
        f" {expressions.time('n.due')})",
        "paused_until": expressions.time("j.paused_until"),
        "deleted_at": "if(j.status = 'deleted', j.updated_at, NULL)",
    }
    # ClickHouse may not know a zone that is newer than it is.
    zone = "if(j.timezone IN (SELECT time_zone FROM system.time_zones), j.timezone, 'UTC')"
    local = f"formatDateTime({expressions.time('n.occurrence')}, '%FT%T.%f%z', {zone})"
    with_colon = f"concat(left({local}, 23), substring({local}, -5, 3), ':', right({local}, 2))"
    upcoming = {
        "tenant": "j.tenant",
        "job_id": "j.job_id",
        "scheduled_at": expressions.time("n.occurrence"),
        "due_at": expressions.time("n.due"),
        "local_time": with_colon,
    }
    jobs = f"(SELECT * FROM {database}job_states FINAL) AS j"
    nexts = f"({expressions.next_occurrences(database=database)}) AS n"
    same_job = "ON j.tenant = n.tenant AND j.job_id = n.job_id"
    as_of = expressions.as_of(database)
    run = expressions.RUN | {
        "waiting_for": waiting.waiting_for(database=database),
        "lateness_seconds": expressions.LATENESS_SECONDS,
    }
    return {
        "runs": f"SELECT {expressions.selected(run)} FROM {database}runs_by_time AS r FINAL"
        f" WHERE {expressions.run_is_history(history)}",
        "attempts": expressions.attempts(history, database),
        "jobs": f"SELECT {expressions.selected(job)} FROM {jobs} LEFT JOIN {nexts} {same_job}"
        f" WHERE {expressions.job_is_kept(history)} SETTINGS join_use_nulls = 0",
        "upcoming_runs": f"SELECT {expressions.selected(upcoming)} FROM {jobs}"
        f" JOIN {nexts} {same_job} WHERE j.status = 'active'",
        "freshness": f"SELECT {expressions.time('instant')} AS as_of FROM ({as_of})",
    }


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
