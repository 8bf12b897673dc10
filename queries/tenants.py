"""The operator's list of tenants, with their jobs and their runs of the last day."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import nlargest

from domain.run.run import PUBLIC_STATUSES
from domain.times import DAY, HOUR
from projections import expressions, hourly
from queries.context import QueryContext, Row
from queries.paging import Page, decode_cursor, page
from queries.stats import summable_span

# Each span of summed hours adds a condition to the query of runs, which takes time to plan.
_MAX_SPANS = 30


@dataclass
class _RunCounts:
    """How many runs each of some tenants has, and how many of those failed."""

    runs: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)

    def add(self, tenant: str, runs: int, failed: int) -> None:
        self.runs[tenant] += runs
        self.failed[tenant] += failed


def list_tenants(context: QueryContext, limit: int, cursor: str | None) -> Page[Row]:
    """Returns the tenants that have a job in history, even a deleted one, in order of name."""
    (after,) = decode_cursor(cursor, tuple[str]) if cursor else ("",)
    rows = context.rows(
        "SELECT DISTINCT tenant FROM job_states WHERE tenant > %(after)s"
        f" ORDER BY tenant LIMIT {limit + 1}",
        after=after,
    )
    names = page([row["tenant"] for row in rows], limit, lambda name: (name,))
    if not names.items:
        return Page([], None)
    jobs, counts = _count_jobs(context, names.items), _count_runs(context, names.items)
    items = [
        {
            "name": name,
            "jobs": jobs.get(name, 0),
            "runs": counts.runs[name],
            "failed_runs": counts.failed[name],
        }
        for name in names.items
    ]
    return Page(items, names.next_cursor)


def _count_jobs(context: QueryContext, names: Sequence[str]) -> dict[str, int]:
    """Counts the jobs that each tenant's own list of jobs shows. `names` are in order."""
    rows = context.rows(
        f"""SELECT tenant, count() AS jobs FROM job_states AS j FINAL
        WHERE tenant BETWEEN %(first)s AND %(last)s AND j.status != 'deleted'
            AND {expressions.job_is_kept(context.retention)}
        GROUP BY tenant""",
        first=names[0],
        last=names[-1],
    )
    return {row["tenant"]: row["jobs"] for row in rows}


def _count_runs(context: QueryContext, names: Sequence[str]) -> _RunCounts:
    """Counts the last day's runs from the hourly sums, and reads only the runs that they lack."""
    counts, unsummed, tenants_of_span = _RunCounts(), ["true"], {}
    for number, ((start, end), summed) in enumerate(_summed_spans(context, names)):
        counts.runs += summed.runs
        counts.failed += summed.failed
        tenants_of_span[f"summed_{number}"] = list(summed.runs)
        unsummed.append(
            f"(tenant NOT IN %(summed_{number})s OR r.scheduled_at < {expressions.time(start)}"
            f" OR r.scheduled_at >= {expressions.time(end)})"
        )
    rows = context.rows(
        f"""SELECT tenant, count() AS runs, countIf({expressions.has_status("failed")}) AS failed
        FROM runs_by_time AS r FINAL
        WHERE tenant BETWEEN %(first)s AND %(last)s AND {expressions.since(context.now - DAY)}
            AND {expressions.run_is_history(context.retention)} AND {expressions.IS_OWN_RUN}
            AND {" AND ".join(unsummed)}
        GROUP BY tenant""",
        first=names[0],
        last=names[-1],
        **tenants_of_span,
    )
    for row in rows:
        counts.add(row["tenant"], row["runs"], row["failed"])
    return counts


def _summed_spans(
    context: QueryContext, names: Sequence[str]
) -> list[tuple[hourly.Span, _RunCounts]]:
    """Returns the busiest spans of the last day for which some tenants have up-to-date sums."""
    rows = context.rows(
        f"""SELECT owner, groupArray(hour) AS hours, groupArray(arraySum(summed)) AS runs,
            groupArray(summed[{PUBLIC_STATUSES.index("failed") + 1}]) AS failed
        FROM ({hourly.sound_counts(summable_span(context, context.now - DAY, None))})
        GROUP BY owner""",
        owners=list(names),
    )
    by_span: dict[hourly.Span, _RunCounts] = defaultdict(_RunCounts)
    for row in rows:
        runs = dict(zip(row["hours"], row["runs"], strict=True))
        failed = dict(zip(row["hours"], row["failed"], strict=True))
        for span in hourly.spans(runs):
            hours = range(*span, HOUR)
            by_span[span].add(
                row["owner"], sum(runs[h] for h in hours), sum(failed[h] for h in hours)
            )
    return nlargest(_MAX_SPANS, by_span.items(), key=lambda item: item[1].runs.total())
