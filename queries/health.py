"""A job's health: whether its runs fail, or do not start in time. Notices do not count."""

from collections.abc import Collection, Sequence

from domain.job.job import HEALTHS, Health
from domain.times import MINUTE, Duration
from projections import expressions
from queries.context import QueryContext
from queries.last_runs import Key

# A job is late once one of its runs has been due for longer than this without starting.
_LATE_AFTER: Duration = MINUTE


def has_health(context: QueryContext, wanted: Collection[Health]) -> str:
    """Returns the SQL condition that the job `j` has one of these healths, or any if none."""
    others = set(HEALTHS) - set(wanted)
    if not wanted or not others:
        return "true"
    # Healthy jobs are not listed anywhere, so they are found by leaving out the others.
    operator, healths = ("NOT IN", others) if "ok" in wanted else ("IN", set(wanted))
    return f"""(j.tenant, j.job_id) GLOBAL {operator} (
        SELECT tenant, job_id FROM ({_unhealthy_jobs(context, context.scope)})
        WHERE health IN {sorted(healths)})"""


def healths_of(context: QueryContext, jobs: Sequence[Key]) -> dict[Key, Health]:
    """Returns the health of each of these jobs."""
    healths: dict[Key, Health] = dict.fromkeys(jobs, "ok")
    if jobs:
        query = _unhealthy_jobs(context, "(tenant, job_id) IN %(jobs)s")
        for row in context.rows(query, jobs=list(jobs)):
            healths[row["tenant"], row["job_id"]] = row["health"]
    return healths


def _unhealthy_jobs(context: QueryContext, scope: str) -> str:
    """Returns a query for the `tenant`, `job_id` and `health` of each job that is not ok."""
    is_retrying = expressions.has_status("retrying")
    is_late = (
        f"{expressions.has_status('waiting')}"
        f" AND {expressions.SCHEDULED} + r.due_after < {context.now - _LATE_AFTER}"
    )
    return f"""
        SELECT tenant, job_id, if(max(fails), 'failing', 'late') AS health FROM (
            SELECT tenant, job_id, true AS fails FROM last_outcomes FINAL
            WHERE {scope} AND failed AND since > {context.now - context.retention}
            UNION ALL
            SELECT tenant, job_id, {is_retrying} AS fails FROM runs_by_time AS r FINAL
            WHERE {scope} AND {expressions.RUN_IS_OPEN} AND (fails OR {is_late})
                AND {expressions.IS_OWN_RUN} AND {expressions.run_is_history(context.retention)})
        GROUP BY tenant, job_id"""
