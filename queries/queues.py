"""What waits and runs in each queue."""

from domain.times import format_instant
from projections import expressions
from queries import unstaged
from queries.context import QueryContext, Row
from queries.paging import Page, decode_cursor, page


def list_queues(context: QueryContext, limit: int, cursor: str | None) -> Page[Row]:
    """The queues that have open runs or due occurrences, in order of tenant and name."""
    last = decode_cursor(cursor, tuple[str, str]) if cursor else ("", "")
    rows = context.rows(
        f"""SELECT tenant, queue, countIf(ready) AS waiting, countIf(state = 'running') AS running,
            countIf(state = 'retrying' AND NOT ready) AS retrying,
            minOrNullIf(ready_at, ready) AS oldest_waiting_at
        FROM (
            SELECT r.tenant AS tenant, assumeNotNull(r.queue) AS queue,
                {expressions.RUN["status"]} AS state,
                ifNull({expressions.RUN["next_attempt_at"]}, {expressions.RUN["due_at"]})
                    AS ready_at,
                state != 'running' AND ready_at <= {expressions.NOW} AS ready
            FROM runs_by_time AS r FINAL
            WHERE {context.scope} AND {expressions.RUN_IS_OPEN} AND r.queue IS NOT NULL
                AND {expressions.run_is_history(context.retention)})
        WHERE (toString(tenant), toString(queue)) > %(last)s
        GROUP BY tenant, queue ORDER BY tenant, queue LIMIT {limit + 1}""",
        last=last,
    )
    queues = {(row["tenant"], row["queue"]): row for row in rows}
    for tenant, queue, count, due_at in unstaged.of_queue_jobs(context):
        if (tenant, queue) > last:
            empty = {"waiting": 0, "running": 0, "retrying": 0, "oldest_waiting_at": None}
            row = queues.setdefault((tenant, queue), {"tenant": tenant, "queue": queue, **empty})
            oldest = format_instant(due_at)
            row["waiting"] += count
            row["oldest_waiting_at"] = min(row["oldest_waiting_at"] or oldest, oldest)
    return page(
        [queues[key] for key in sorted(queues)], limit, lambda row: (row["tenant"], row["queue"])
    )
