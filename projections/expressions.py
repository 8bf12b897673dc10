"""What the stored rows mean to a reader. The API's queries and the analysts' views share this SQL.

Every table of runs or attempts goes by the alias `r`, and a table of jobs by `j`.
"""

from domain.run.run import ENDED, PUBLIC_STATUSES
from domain.times import MINUTE, Duration, Instant

NOW = "now64(3, 'UTC')"
NOW_INSTANT = f"toUnixTimestamp64Milli({NOW})"
SCHEDULED = "toUnixTimestamp64Milli(r.scheduled_at)"


def _instant(*distances: str) -> str:
    return " + ".join([SCHEDULED, *(f"r.{d}" for d in distances)])


def _after(*distances: str) -> str:
    return f"fromUnixTimestamp64Milli({_instant(*distances)}, 'UTC')"


_ATTEMPT_START = ("due_after", "lateness", "attempt_after")
# This is `domain.run.timing.is_claimed_ahead`. Such a run is shown as it was before its claim.
_AHEAD = f"(r.status = 'running' AND {_instant(*_ATTEMPT_START)} > {NOW_INSTANT})"
_IS_DUE = f"{_instant('due_after')} <= {NOW_INSTANT}"
# Whether the run will look the same until it has a new row.
IS_STEADY = f"({_IS_DUE} AND NOT {_AHEAD})"
HAS_STARTED = f"r.attempt > {_AHEAD}"
HAS_ENDED = f"r.status IN {ENDED}"
# A notice goes under its job's id, but is not the job's work.
IS_OWN_RUN = "r.trigger != 'notification'"
HAS_DURATION = f"({HAS_ENDED} AND r.attempt > 0)"
# The time that its attempts took.
DURATION = "r.duration - r.idle"
# Only these were promised a time. A backfill waits its turn, however long that takes.
CAN_BE_LATE = "r.trigger IN ('schedule', 'catch_up')"
# A run that never started is late until it ends.
LATENESS_SECONDS = f"""if({CAN_BE_LATE}, greatest(0, multiIf(
    {HAS_STARTED}, r.lateness, {HAS_ENDED}, r.duration,
    {NOW_INSTANT} - ({_instant("due_after")}))) / 1000, NULL)"""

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
    "due_at": _after("due_after"),
    "started_at": f"if({HAS_STARTED}, {_after('due_after', 'lateness')}, NULL)",
    "ended_at": f"if({HAS_ENDED}, {_after('due_after', 'lateness', 'duration')}, NULL)",
    "attempt_count": f"toUInt32(r.attempt - {_AHEAD})",
    "next_attempt_at": f"multiIf(r.status = 'retrying', {_after('due_after', 'retry_after')},"
    f" {_AHEAD} AND r.attempt > 1, {_after(*_ATTEMPT_START)}, NULL)",
    "error": f"if(r.status != 'running' OR {_AHEAD}, r.error, NULL)",
    "skip_reason": "r.skip_reason",
    "occurrences": "r.occurrences",
    "duration_seconds": f"if({HAS_DURATION}, ({DURATION}) / 1000, NULL)",
    "queue": "r.queue",
}
ATTEMPT = {
    "number": "r.attempt",
    "holder": "r.holder",
    "started_at": _after(*_ATTEMPT_START),
    "ended_at": f"if(r.outcome IS NULL, NULL, {_after(*_ATTEMPT_START, 'attempt_duration')})",
    "outcome": "r.outcome",
    "http_status": "r.http_status",
    "error": "if(r.outcome IS NULL, NULL, r.error)",
    "output": "r.output",
}
# Whether the run's row shows an attempt that is not among the setbacks.
HOLDS_ATTEMPT = f"(r.status = 'succeeded' OR r.status = 'running' AND NOT {_AHEAD})"
# Whether a run that is history waits for its first attempt, or for a retry that is due.
IS_READY = f"""(r.status = 'waiting'
    OR r.status = 'retrying' AND {_instant("due_after", "retry_after")} <= {NOW_INSTANT})"""
RUN_IS_OPEN = "r.status IN ('waiting', 'running', 'retrying')"


def as_of(database: str = "") -> str:
    """The `instant` of the least checkpoint of any cell and partition; a missing one counts as 0.

    It is never past a hold.
    """
    # A cell counts for as long as some relay names it.
    return f"""
        SELECT arrayMin(arrayPushBack(held, arrayMin(arrayFlatten(arrayMap(
            c -> arrayMap(p -> reached[concat(c, '/', toString(p))], range(width)),
            arrayFilter((c, time) -> time > newest - {MINUTE}, named.1, named.2)))))) AS instant
        FROM (
            SELECT maxMap(map(concat(cell, '/', toString(partition)), as_of)) AS reached,
                maxMap(cells, arrayMap(c -> as_of, cells)) AS named,
                argMax(partitions, as_of) AS width,
                max(as_of) AS newest
            FROM {database}marks) AS marked
        CROSS JOIN (SELECT groupArray(as_of) AS held FROM {database}holds) AS holding"""


def selected(columns: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())


def time(instant: int | str) -> str:
    """An instant, or SQL that gives one, as a time."""
    return f"fromUnixTimestamp64Milli(toInt64({instant}), 'UTC')"


def since(start: Instant) -> str:
    # The second half follows from the first, and leaves out whole partitions.
    return f"r.scheduled_at >= {time(start)} AND r.filed_at >= {time(max(start, 0))}"


def run_is_history(history: Duration) -> str:
    return f"r.status != 'withdrawn' AND {_IS_DUE} AND r.filed_at > {_horizon(history)}"


def job_is_kept(history: Duration) -> str:
    return f"(j.status IN ('active', 'paused') OR j.updated_at > {_horizon(history)})"


def has_status(status: str) -> str:
    """The same as comparing `RUN["status"]`, but it builds no text and can use the index."""
    if status not in PUBLIC_STATUSES:
        raise ValueError(f"{status!r} is not a status")
    stored = f"r.status = '{status}'"
    return {
        "running": f"({stored} AND NOT {_AHEAD})",
        "waiting": f"({stored} OR {_AHEAD} AND r.attempt = 1)",
        "retrying": f"({stored} OR {_AHEAD} AND r.attempt > 1)",
    }.get(status, stored)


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
    # An occurrence that is due and has not ended is known only from its run.
    return f"""
        SELECT n.tenant AS tenant, n.job_id AS job_id,
            assumeNotNull(upcoming) AS occurrence, occurrence + n.jitter_offset AS due
        FROM (
            SELECT tenant, job_id, since, occurrence AS known, jitter_offset, recurs
            FROM {database}next_occurrences FINAL WHERE {scope}) AS n
        LEFT JOIN (
            SELECT tenant, job_id,
                max((toUnixTimestamp64Milli(r.scheduled_at) AS instant) + due_after) AS since,
                argMax(instant + following_after, instant + due_after) AS following,
                argMax(following_after > 0, instant + due_after) AS goes_on
            FROM {database}runs_by_time AS r FINAL
            WHERE {scope} AND {RUN_IS_OPEN} AND r.trigger IN ('schedule', 'catch_up')
                AND r.scheduled_at <= {NOW} AND {_IS_DUE}
            GROUP BY tenant, job_id) AS o ON n.tenant = o.tenant AND n.job_id = o.job_id
        WHERE n.known IS NOT NULL
            AND (if(o.since > n.since, if(o.goes_on, o.following, NULL), n.known) AS upcoming)
                IS NOT NULL
            AND (n.recurs OR due > {NOW_INSTANT})"""


def _horizon(history: Duration) -> str:
    return f"{NOW} - toIntervalMillisecond({history})"
