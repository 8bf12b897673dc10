"""What the stored rows mean to a reader. The API's queries and the analysts' views share this SQL.

Every table of runs or attempts goes by the alias `r`, and a table of jobs by `j`.
"""

from collections.abc import Collection

from domain.times import MINUTE, Duration

NOW = "now64(3, 'UTC')"
# An attempt is claimed seconds ahead. Until it starts, the run is shown as it was before.
_AHEAD = f"ifNull(r.status = 'running' AND r.attempt_started_at > {NOW}, false)"

RUN = {
    "tenant": "r.tenant",
    "id": "r.id",
    "job_id": "r.job_id",
    "job_version": "r.job_version",
    "target_type": "r.target_type",
    "trigger": "r.trigger",
    "status": f"if({_AHEAD}, if(r.attempt > 1, 'retrying', 'waiting'), r.status)",
    "cancel_requested": "r.cancel_requested",
    "scheduled_at": "r.scheduled_at",
    "due_at": "r.due_at",
    "started_at": f"if({_AHEAD} AND r.attempt = 1, NULL, r.started_at)",
    "ended_at": "r.ended_at",
    "attempt_count": f"toUInt32(r.attempt - {_AHEAD})",
    "next_attempt_at": f"if({_AHEAD} AND r.attempt > 1, r.attempt_started_at, r.next_attempt_at)",
    "error": f"if(r.status = 'running' AND NOT {_AHEAD}, NULL, r.error)",
    "skip_reason": "r.skip_reason",
    "occurrences": "r.occurrences",
}
ATTEMPT = {
    "number": "r.attempt",
    "holder": "r.holder",
    "started_at": "assumeNotNull(r.attempt_started_at)",
    "ended_at": "r.attempt_ended_at",
    "outcome": "r.outcome",
    "http_status": "r.http_status",
    "error": "if(r.outcome IS NULL, NULL, r.error)",
    "output": "r.output",
}
# Whether the run's row shows an attempt that is not among the setbacks.
HOLDS_ATTEMPT = f"(r.status = 'succeeded' OR r.status = 'running' AND NOT {_AHEAD})"
RUN_IS_OPEN = "r.status IN ('waiting', 'running', 'retrying')"

_NEVER = "toInt64(-1)"


def as_of(database: str = "") -> str:
    """The `instant` of the least mark of any cell in any partition; a missing one counts as 0."""
    # A cell counts for as long as some relay names it.
    return f"""
        SELECT arrayMin(arrayFlatten(arrayMap(
            c -> arrayMap(p -> reached[concat(c, '/', toString(p))], range(width)),
            arrayFilter((c, time) -> time > newest - {MINUTE}, named.1, named.2)))) AS instant
        FROM (
            SELECT maxMap(map(concat(cell, '/', toString(partition)), as_of)) AS reached,
                maxMap(cells, arrayMap(c -> as_of, cells)) AS named,
                argMax(partitions, as_of) AS width,
                max(as_of) AS newest
            FROM {database}marks)"""


def selected(columns: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())


def time(instant: int | str) -> str:
    """An instant, or SQL that gives one, as a time."""
    return f"fromUnixTimestamp64Milli(toInt64({instant}), 'UTC')"


def run_is_history(history: Duration) -> str:
    return f"r.status != 'withdrawn' AND r.due_at <= {NOW} AND r.filed_at > {_horizon(history)}"


def job_is_kept(history: Duration) -> str:
    return f"(j.status IN ('active', 'paused') OR j.updated_at > {_horizon(history)})"


def stored_statuses(statuses: Collection[str]) -> list[str]:
    """What a run may be stored as, if it is shown with one of these."""
    return [*statuses, "running"] if {"waiting", "retrying"} & set(statuses) else [*statuses]


def attempts(history: Duration, database: str) -> str:
    columns = f"r.tenant AS tenant, r.job_id AS job_id, r.id AS run_id, {selected(ATTEMPT)}"
    return f"""
        SELECT {columns} FROM {database}setbacks AS r FINAL WHERE r.filed_at > {_horizon(history)}
        UNION ALL
        SELECT {columns} FROM {database}runs_by_time AS r FINAL
        WHERE {run_is_history(history)} AND {HOLDS_ATTEMPT}"""


def next_occurrences(scope: str = "true", database: str = "") -> str:
    """Each active job's `occurrence` after the latest that fell due, and when that is `due`.

    Both are instants. They are in the past only while a recurring job's planning is behind.
    """
    # A run tells of the present schedule only if it fell due after that was set. With no such run
    # the job's first occurrence is next; a run with none following ends the schedule.
    return f"""
        SELECT tenant, job_id, assumeNotNull(upcoming) AS occurrence, occurrence + jitter AS due
        FROM (
            SELECT tenant, job_id, max(is_job) AS active, max(recurs) AS recurring,
                max(offset) AS jitter, argMax(next, (since, is_job)) AS latest,
                nullIf(latest, {_NEVER}) AS upcoming
            FROM (
                SELECT tenant, job_id, true AS is_job, planned_at AS since,
                    assumeNotNull(first_occurrence) AS next, jitter_offset AS offset,
                    toBool(cron IS NOT NULL OR every IS NOT NULL) AS recurs
                FROM {database}job_states FINAL WHERE {scope} AND first_occurrence IS NOT NULL
                UNION ALL
                SELECT tenant, job_id, false, due_at, ifNull(following, {_NEVER}), 0, false
                FROM {database}last_occurrences WHERE {scope}
                UNION ALL
                SELECT tenant, job_id, false, due_at, ifNull(following, {_NEVER}), 0, false
                FROM {database}runs_by_time AS r FINAL
                WHERE {scope} AND {RUN_IS_OPEN} AND r.trigger IN ('schedule', 'catch_up')
                    AND r.scheduled_at <= {NOW} AND r.due_at <= {NOW})
            GROUP BY tenant, job_id)
        WHERE active AND upcoming IS NOT NULL
            AND (recurring OR due > toUnixTimestamp64Milli({NOW}))"""


def _horizon(history: Duration) -> str:
    return f"{NOW} - toIntervalMillisecond({history})"
