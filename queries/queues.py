"""What waits and runs in each queue, and which workers serve it."""

from collections.abc import Sequence
from typing import TypeAlias

from domain.times import Instant, format_instant
from projections import expressions
from projections.waiting import ALL_TENANTS, IS_RECENT_POLL
from queries import unstaged
from queries.context import QueryContext, Row
from queries.paging import Page, decode_cursor, page

# A tenant and a queue's name.
_Key: TypeAlias = tuple[str, str]

_AFTER_CURSOR = "(toString(tenant), toString(queue)) > %(last)s"
_NO_RUNS: Row = {
    "waiting": 0,
    "running": 0,
    "retrying": 0,
    "oldest_waiting_at": None,
    "holders": (),
}


def list_queues(context: QueryContext, limit: int, cursor: str | None) -> Page[Row]:
    """Lists the queues that have open runs, due occurrences or workers, by tenant and name."""
    last = decode_cursor(cursor, tuple[str, str]) if cursor else ("", "")
    queues = {key: dict(_NO_RUNS) for key in _polled_queues(context, last, limit + 1)}
    queues |= _open_runs(context, last, limit + 1)
    for tenant, queue, count, due_at in unstaged.of_queue_jobs(context):
        if (tenant, queue) > last:
            row = queues.setdefault((tenant, queue), dict(_NO_RUNS))
            oldest = format_instant(due_at)
            row["waiting"] += count
            row["oldest_waiting_at"] = min(row["oldest_waiting_at"] or oldest, oldest)
    keys = page(sorted(queues), limit, lambda key: key)
    polls = _polls(context, keys.items)
    return Page([_serialize(key, queues[key], polls) for key in keys.items], keys.next_cursor)


def count_without_workers(context: QueryContext) -> int:
    """Counts the queues that have runs for a worker to take, and no worker.

    A worker that is at its capacity does not poll, so a queue with a running run has a worker.
    """
    polled = f"(SELECT tenant, queue FROM polls WHERE {IS_RECENT_POLL})"
    (row,) = context.rows(
        f"""SELECT count() AS queues FROM (
            SELECT r.tenant AS tenant, assumeNotNull(r.queue) AS queue
            FROM runs_by_time AS r FINAL
            WHERE {context.scope} AND {expressions.RUN_IS_OPEN} AND r.queue IS NOT NULL
                AND {expressions.run_is_history(context.retention)}
            GROUP BY tenant, queue
            HAVING countIf({expressions.IS_READY} AND r.waits_for = '') > 0
                AND countIf(r.status = 'running') = 0)
        WHERE (tenant, queue) GLOBAL NOT IN {polled}
            AND ('{ALL_TENANTS}', queue) GLOBAL NOT IN {polled}"""
    )
    return int(row["queues"])


def _serialize(key: _Key, counts: Row, polls: dict[_Key, Row]) -> Row:
    tenant, queue = key
    own_and_shared = [polls[each] for each in (key, (ALL_TENANTS, queue)) if each in polls]
    last: Instant | None = max((each["last"] for each in own_and_shared), default=None)
    row = {"tenant": "-" if tenant == ALL_TENANTS else tenant, "queue": queue, **counts}
    # A worker that is at its capacity does not poll, but it still holds the leases of its runs.
    workers = set(row.pop("holders")).union(*(each["workers"] for each in own_and_shared))
    return row | {"workers": len(workers), "last_polled_at": last and format_instant(last)}


def _open_runs(context: QueryContext, last: _Key, limit: int) -> dict[_Key, Row]:
    """Counts the open runs of the first queues after `last`, and names those who hold them."""
    rows = context.rows(
        f"""SELECT tenant, queue, countIf(ready) AS waiting, countIf(state = 'running') AS running,
            countIf(state = 'retrying' AND NOT ready) AS retrying,
            minOrNullIf(ready_at, ready) AS oldest_waiting_at,
            groupUniqArrayIf(holder, state = 'running') AS holders
        FROM (
            SELECT r.tenant AS tenant, assumeNotNull(r.queue) AS queue, r.holder AS holder,
                {expressions.RUN["status"]} AS state,
                ifNull({expressions.RUN["next_attempt_at"]}, {expressions.RUN["due_at"]})
                    AS ready_at,
                {expressions.IS_READY} AS ready
            FROM runs_by_time AS r FINAL
            WHERE {context.scope} AND {expressions.RUN_IS_OPEN} AND r.queue IS NOT NULL
                AND {expressions.run_is_history(context.retention)})
        WHERE {_AFTER_CURSOR} GROUP BY tenant, queue ORDER BY tenant, queue LIMIT {limit}""",
        last=last,
    )
    return {(row.pop("tenant"), row.pop("queue")): row for row in rows}


def _polled_queues(context: QueryContext, last: _Key, limit: int) -> list[_Key]:
    """Returns the first queues after `last` that a worker has polled lately.

    A worker of all tenants brings its queue into the operator's list only.
    """
    rows = context.rows(
        f"SELECT DISTINCT tenant, queue FROM polls WHERE {context.scope} AND {IS_RECENT_POLL}"
        f" AND {_AFTER_CURSOR} ORDER BY tenant, queue LIMIT {limit}",
        last=last,
    )
    return [(row["tenant"], row["queue"]) for row in rows]


def _polls(context: QueryContext, queues: Sequence[_Key]) -> dict[_Key, Row]:
    """Returns each queue's `last` poll and recent `workers`, and those of all tenants' workers."""
    if not queues:
        return {}
    rows = context.rows(
        "SELECT tenant, queue, max(polled_at) AS last,"
        f" groupUniqArrayIf(worker, {IS_RECENT_POLL}) AS workers"
        " FROM polls WHERE (tenant, queue) IN %(queues)s GROUP BY tenant, queue",
        queues=[*queues, *{(ALL_TENANTS, queue) for _, queue in queues}],
    )
    return {(row["tenant"], row["queue"]): row for row in rows}
