"""Run history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from domain.ids import time_of
from domain.times import DAY, HOUR, MINUTE, SECOND, Instant
from projections import expressions
from projections.expressions import since, time
from queries.context import QueryContext, Row
from queries.labels import Label, has_labels
from queries.paging import CursorInstant, Page, decode_cursor, page
from queries.run_serializer import RUN_COLUMNS, serialize_runs

NEWEST_FIRST = "r.scheduled_at DESC, r.filed_at DESC, r.id DESC"
# Every part is read until it has given a block.
_SMALL_BLOCKS = "SETTINGS max_block_size = 2048"
# No table is in order of time over all tenants, so their runs are looked for close by first.
_STEPS_OVER_ALL = (10 * SECOND, 5 * MINUTE, 2 * HOUR, DAY, 7 * DAY)


@dataclass(frozen=True)
class RunFilter:
    job_id: str | None = None
    statuses: Sequence[str] = ()
    triggers: Sequence[str] = ()
    labels: Sequence[Label] = ()
    start: Instant | None = None
    end: Instant | None = None


def list_runs(
    context: QueryContext, wanted: RunFilter, limit: int, cursor: str | None
) -> Page[Row]:
    where = conditions(context, wanted)
    newest = min(context.now, context.now if wanted.end is None else wanted.end)
    if cursor:
        scheduled_at, run = decode_cursor(cursor, tuple[CursorInstant, UUID])
        where += f" AND {_after(scheduled_at, str(run))}"
        newest = min(newest, scheduled_at)
    found: list[Row] = []
    for window in _windows(newest, wanted.start, () if context.tenant else _STEPS_OVER_ALL):
        found += context.rows(
            f"SELECT {RUN_COLUMNS} FROM {table_for(wanted)} AS r FINAL WHERE {where} AND {window}"
            f" ORDER BY {NEWEST_FIRST} LIMIT {limit + 1 - len(found)} {_SMALL_BLOCKS}",
            **parameters(wanted),
        )
        if len(found) > limit:
            break
    runs = page(found, limit, lambda run: (run["instant"], run["id"]))
    return Page(serialize_runs(context, runs.items), runs.next_cursor)


def get_run(context: QueryContext, run_id: str) -> Row | None:
    """The run with its attempts, unless it is not history."""
    # An id's time goes beyond what ClickHouse's do.
    if time_of(run_id) > context.now + DAY:
        return None
    this, filed = f"{context.scope} AND r.id = %(id)s", time(time_of(run_id))
    for place in (
        # Most runs are scheduled for the time in their id, and then the whole key is known.
        f"r.filed_at = {filed} AND r.scheduled_at = {filed}",
        f"r.filed_at = {filed}",
        # A stretch that was cancelled after some of it had been made into runs.
        f"r.filed_at > {filed} AND r.status = 'cancelled'",
    ):
        runs = context.rows(
            f"SELECT {RUN_COLUMNS},"
            f" tuple({', '.join(expressions.ATTEMPT.values())}) AS latest"
            " FROM runs_by_time AS r FINAL"
            f" WHERE {this} AND {place} AND {expressions.run_is_history(context.retention)}",
            id=run_id,
        )
        if runs:
            return _with_attempts(context, runs[0], f"{this} AND r.filed_at = {filed}")
    return None


def table_for(wanted: RunFilter) -> str:
    return "runs_by_job" if wanted.job_id else "runs_by_time"


def conditions(context: QueryContext, wanted: RunFilter) -> str:
    """On the runs `r`. They refer to `parameters`."""
    where = [context.scope, expressions.run_is_history(context.retention)]
    if wanted.job_id:
        where.append("r.job_id = %(job_id)s")
    if wanted.statuses:
        where.append(f"({' OR '.join(map(expressions.has_status, wanted.statuses))})")
    if wanted.triggers:
        where.append("r.trigger IN %(triggers)s")
    if wanted.labels:
        where.append(
            "(r.tenant, r.job_id) GLOBAL IN (SELECT tenant, job_id FROM job_states AS j FINAL"
            f" WHERE {context.scope} AND {has_labels(wanted.labels)})"
        )
    if wanted.start is not None:
        where.append(since(wanted.start))
    if wanted.end is not None:
        where.append(f"r.scheduled_at < {time(wanted.end)}")
    return " AND ".join(where)


def parameters(wanted: RunFilter) -> dict[str, object]:
    return {
        "job_id": wanted.job_id,
        "triggers": list(wanted.triggers),
        "labels": list(wanted.labels),
    }


def _with_attempts(context: QueryContext, row: Row, this: str) -> Row:
    (run,) = serialize_runs(context, [row])
    latest = dict(zip(expressions.ATTEMPT, row["latest"], strict=True))
    # Any other attempt is among the setbacks.
    attempts = [latest] if run["status"] in ("running", "succeeded") else []
    if run["attempt_count"] > len(attempts):
        attempts[:0] = context.rows(
            f"SELECT {expressions.selected(expressions.ATTEMPT)} FROM setbacks AS r FINAL"
            f" WHERE {this} AND r.attempt <= {run['attempt_count'] - len(attempts)}"
            " ORDER BY r.attempt",
            id=run["id"],
        )
    return run | {"attempts": attempts}


def _windows(newest: Instant, oldest: Instant | None, steps: Sequence[int]) -> Iterator[str]:
    """Conditions that cut history into ever longer spans, newest first."""
    before = "true"
    for start in (newest - step for step in steps):
        if oldest is not None and start <= oldest:
            break
        yield f"{before} AND {since(start)}"
        before = f"r.scheduled_at < {time(start)}"
    yield before


def _after(scheduled_at: Instant, run: str) -> str:
    """Spelled out, since the primary index does not understand a comparison of tuples."""
    scheduled, filed = time(scheduled_at), time(max(time_of(run), scheduled_at))
    return (
        f"(r.scheduled_at < {scheduled} OR r.scheduled_at = {scheduled}"
        f" AND (r.filed_at < {filed} OR r.filed_at = {filed} AND r.id < toUUID('{run}')))"
    )
