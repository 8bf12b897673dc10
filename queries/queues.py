"""What waits and runs in each queue."""

from projections import shown
from queries.reading import Page, Reading, Row, key_in, page


def list_queues(reading: Reading, limit: int, cursor: str | None) -> Page[Row]:
    """The queues that have open runs, in order of tenant and name."""
    last = key_in(cursor, tuple[str, str]) if cursor else ("", "")
    rows = reading.rows(
        f"""SELECT tenant, queue, countIf(ready) AS waiting, countIf(state = 'running') AS running,
            countIf(state = 'retrying' AND NOT ready) AS retrying,
            minOrNullIf(ready_at, ready) AS oldest_waiting_at
        FROM (
            SELECT r.tenant AS tenant, assumeNotNull(r.queue) AS queue,
                {shown.RUN["status"]} AS state,
                ifNull({shown.RUN["next_attempt_at"]}, {shown.RUN["due_at"]}) AS ready_at,
                state != 'running' AND ready_at <= {shown.NOW} AS ready
            FROM runs_by_time AS r FINAL
            WHERE {reading.scope} AND {shown.RUN_IS_OPEN} AND r.queue IS NOT NULL
                AND {shown.run_is_history(reading.history)})
        WHERE (toString(tenant), toString(queue)) > %(last)s
        GROUP BY tenant, queue ORDER BY tenant, queue LIMIT {limit + 1}""",
        last=last,
    )
    return page(rows, limit, lambda row: (row["tenant"], row["queue"]))
