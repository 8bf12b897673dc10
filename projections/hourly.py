"""Sums of each busy tenant's runs by the hour, so that statistics need not read every run.

A sum is never added to, since rows repeat: it is worked out anew from the rows that stand. It
`covers` the changes up to some time, and once its hour has a later one, readers pass it over.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from msgspec import Struct

from domain.run.run import PUBLIC_STATUSES
from domain.times import HOUR, Duration, Instant
from projections import expressions
from projections.published import RunRow

# From the first instant, up to the second.
Span: TypeAlias = tuple[Instant, Instant]

ALL_TENANTS = ""
# Fewer runs than this are as quick to read as their sum.
LEAST_RUNS = 100

_COUNTS = ", ".join(f"countIf({expressions.has_status(status)})" for status in PUBLIC_STATUSES)
# The percentiles are within 1 %, in bounded memory, and the same for the same runs in any order.
SUMS = f"""[{_COUNTS}] AS counts, sum(r.occurrences) AS occurrence_count,
    quantileBFloat16StateIf(r.lateness, {expressions.HAS_STARTED} AND {expressions.CAN_BE_LATE})
        AS latenesses,
    quantileBFloat16StateIf({expressions.DURATION}, {expressions.HAS_DURATION}) AS durations"""
SUM_COLUMNS = "counts, occurrence_count, latenesses, durations"


class ChangedHour(Struct, gc=False):
    """ClickHouse adds the time, so this must be inserted after the rows that it tells of."""

    tenant: str
    hour: Instant


def changed_hours(runs: Iterable[RunRow]) -> list[ChangedHour]:
    return [ChangedHour(*key) for key in {(r.tenant, r.scheduled_at // HOUR * HOUR) for r in runs}]


def bucket_start(instant: str, length: Duration) -> str:
    return f"{instant} - positiveModulo({instant}, {length})"


def unsummed_hours(until: Instant, history: Duration, limit: int) -> str:
    """Each `hour` that ended and changed before `until` and lacks that change, stalest first."""
    return f"""
        SELECT hour FROM (
            SELECT hour, max(changed_at) AS changed, 0 AS covered FROM changed_hours
            WHERE changed_at < {until} GROUP BY hour
            UNION ALL SELECT hour, 0, covers FROM summed_hours)
        WHERE hour > {until - history} AND hour <= {until - HOUR}
        GROUP BY hour HAVING max(changed) >= max(covered)
        ORDER BY max(covered), hour DESC LIMIT {limit}"""


def sum_hours(database: str, hours: Sequence[Instant], covers: Instant) -> list[str]:
    """Statements that are safe to repeat and to interrupt. `covers` must have passed."""
    return [
        # A run that is not yet due, or is claimed ahead, changes its looks without a new row.
        f"""INSERT INTO {database}hourly_sums (tenant, hour, covers, {SUM_COLUMNS})
        SELECT r.tenant, {bucket_start(expressions.SCHEDULED, HOUR)} AS hour, {covers}, {SUMS}
        FROM {database}runs_by_time AS r FINAL
        WHERE r.status != 'withdrawn' AND {expressions.IS_OWN_RUN}
            AND ({" OR ".join(map(_scheduled_in, spans(hours)))})
        GROUP BY ROLLUP(hour, r.tenant)
        HAVING grouping(hour) = 0 AND count() >= {LEAST_RUNS} AND min({expressions.IS_STEADY})
        SETTINGS max_threads = 1, max_bytes_before_external_group_by = {2**30}""",
        f"INSERT INTO {database}summed_hours SELECT arrayJoin({list(hours)}), {covers}",
    ]


def sound_hours(tenant: str | None, span: Span) -> str:
    """Each `hour` within the span whose sum holds. The parameter `owner` is whose sums to take."""
    changers = "true" if tenant is None else f"tenant IN (%(owner)s, '{ALL_TENANTS}')"
    within = _hours_within(span)
    return f"""
        SELECT hour FROM (
            SELECT hour, covers, 0 AS changed FROM hourly_sums WHERE tenant = %(owner)s AND {within}
            UNION ALL SELECT hour, 0, changed_at FROM changed_hours WHERE {changers} AND {within})
        GROUP BY hour HAVING max(covers) > max(changed)"""


def sound_counts(span: Span) -> str:
    """Like `sound_hours`, for each `owner` in the parameter `owners`, with its `summed` counts."""
    within = _hours_within(span)
    return f"""
        SELECT owner, hour, argMax(counts, covers) AS summed FROM (
            SELECT toString(tenant) AS owner, hour, counts, covers, 0 AS changed FROM hourly_sums
            WHERE tenant IN %(owners)s AND {within}
            UNION ALL SELECT tenant, hour, [], 0, changed_at FROM changed_hours
            WHERE tenant IN %(owners)s AND {within}
            UNION ALL SELECT arrayJoin(%(owners)s), hour, [], 0, changed_at FROM changed_hours
            WHERE tenant = '{ALL_TENANTS}' AND {within})
        GROUP BY owner, hour HAVING max(covers) > max(changed)"""


def change_every_hour(database: str) -> str:
    """A statement to follow any deletion of runs, or a change in what a sum means."""
    return f"""INSERT INTO {database}changed_hours (tenant, hour)
        SELECT DISTINCT '{ALL_TENANTS}', hour FROM {database}changed_hours"""


def change_hours_of(database: str, tenants: str) -> str:
    """A statement to follow the deletion of the runs of the tenants that meet that condition.

    It outdates the sums over all tenants, under a name that no tenant has, and no tenant's own.
    """
    return f"""INSERT INTO {database}changed_hours (tenant, hour)
        SELECT '*', hour FROM (SELECT DISTINCT hour FROM {database}changed_hours WHERE {tenants})"""


def spans(hours: Iterable[Instant]) -> list[Span]:
    """In order, with neighbours joined."""
    joined: list[Span] = []
    for hour in sorted(hours):
        start = joined.pop()[0] if joined and joined[-1][1] == hour else hour
        joined.append((start, hour + HOUR))
    return joined


def _hours_within(span: Span) -> str:
    return f"hour >= {span[0]} AND hour <= {span[1] - HOUR}"


def _scheduled_in(span: Span) -> str:
    return f"{expressions.since(span[0])} AND r.scheduled_at < {expressions.time(span[1])}"
