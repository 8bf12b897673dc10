"""The newest run of each of many jobs, without reading their whole histories."""

from collections.abc import Sequence
from typing import TypeAlias

from domain.times import MINUTE, Instant
from projections import expressions
from queries.context import QueryContext, Row
from queries.run_serializer import RUN_COLUMNS, serialize_runs
from queries.runs import NEWEST_FIRST

# A tenant and a job's id.
Key: TypeAlias = tuple[str, str]


def last_runs(context: QueryContext, jobs: Sequence[Key]) -> dict[Key, Row]:
    """Notices do not count. A job with no run is left out."""
    if not jobs:
        return {}
    # When each job last ended an occurrence or changed, which is where its newest run tends to be.
    hints = context.rows(
        "SELECT tenant, job_id, max(since - jitter_offset) AS instant FROM next_occurrences"
        " WHERE (tenant, job_id) IN %(jobs)s GROUP BY tenant, job_id",
        jobs=list(jobs),
    )
    # A condition for each job would take longer to plan than to run, so jobs are grouped by age.
    groups: dict[Instant, list[Key]] = {}
    for hint in hints:
        age = max(context.now - hint["instant"], MINUTE)
        start = max(context.now - 8 ** (age.bit_length() // 3 + 1), 0)
        groups.setdefault(start, []).append((hint["tenant"], hint["job_id"]))
    found = _newest(context, list(groups.items()))
    return found | _newest(context, [(None, [job for job in jobs if job not in found])])


def _newest(
    context: QueryContext, groups: list[tuple[Instant | None, list[Key]]]
) -> dict[Key, Row]:
    """Each group's runs are looked for from its own time on."""
    if not any(jobs for _, jobs in groups):
        return {}
    where = " OR ".join(
        f"(r.tenant, r.job_id) IN %(jobs{n})s"
        + ("" if start is None else f" AND {expressions.since(start)}")
        for n, (start, _) in enumerate(groups)
    )
    runs = context.rows(
        f"SELECT {RUN_COLUMNS} FROM runs_by_job AS r FINAL"
        f" WHERE ({where}) AND {expressions.IS_OWN_RUN}"
        f" AND {expressions.run_is_history(context.retention)}"
        f" ORDER BY {NEWEST_FIRST} LIMIT 1 BY r.tenant, r.job_id",
        **{f"jobs{n}": jobs for n, (_, jobs) in enumerate(groups)},
    )
    return {(run["tenant"], run["job_id"]): run for run in serialize_runs(context, runs)}
