"""Counts and percentiles of runs, by when they were scheduled. Notices do not count."""

from heapq import nlargest

from domain.run.run import PUBLIC_STATUSES
from domain.times import DAY, HOUR, MINUTE, SECOND, Duration, Instant, format_instant
from projections import expressions, hourly
from queries import runs
from queries.context import QueryContext, Row
from queries.paging import CursorInstant, Page, decode_cursor, page

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
_QUANTILES = f"quantilesBFloat16Merge({', '.join(map(str, _PERCENTILES.values()))})"
# Each is a condition that takes time to plan.
_MOST_SPANS = 100


def list_stats(
    context: QueryContext,
    job_id: str | None,
    start: Instant | None,
    end: Instant | None,
    bucket: Duration,
    limit: int,
    cursor: str | None,
) -> Page[Row]:
    """Oldest first. Buckets begin at multiples of their length; one with no runs is left out."""
    if start is None:
        start = (context.now if end is None else end) - DAY
    if cursor:
        (last,) = decode_cursor(cursor, tuple[CursorInstant])
        start = max(start, last + bucket)
    wanted = runs.RunFilter(job_id=job_id, start=start, end=end)
    summed = [] if job_id or bucket % HOUR else _summed(context, start, end)
    unsummed = " AND ".join(
        f"(r.scheduled_at < {expressions.time(first)} OR {expressions.since(last)})"
        for first, last in summed
    )
    sums = f"""SELECT {hourly.bucket_start(expressions.SCHEDULED, bucket)} AS start, {hourly.SUMS}
        FROM {runs.table_for(wanted)} AS r FINAL
        WHERE {runs.conditions(context, wanted)} AND {expressions.IS_OWN_RUN}
            AND {unsummed or "true"}
        GROUP BY start"""
    if summed:
        hours = " OR ".join(f"hour >= {first} AND hour < {last}" for first, last in summed)
        sums += f""" UNION ALL SELECT {hourly.bucket_start("hour", bucket)}, {hourly.SUM_COLUMNS}
            FROM hourly_sums FINAL WHERE tenant = %(owner)s AND ({hours})"""
    rows = context.rows(
        f"""SELECT start, sumForEach(counts) AS counts, sum(occurrence_count) AS occurrences,
            {_QUANTILES}(latenesses) AS lateness, {_QUANTILES}(durations) AS duration
        FROM ({sums}) GROUP BY start ORDER BY start LIMIT {limit + 1}""",
        owner=context.tenant or hourly.ALL_TENANTS,
        **runs.parameters(wanted),
    )
    found = page(rows, limit, lambda row: (row["start"],))
    return Page([_bucket(row) for row in found.items], found.next_cursor)


def summable_span(context: QueryContext, start: Instant, end: Instant | None) -> hourly.Span:
    """Returns the part of a range of time in which hourly sums may be used."""
    # A sum knows nothing of expiry, so it serves only while all its runs are sure to be kept.
    kept = context.now - context.retention + MINUTE
    return max(start, kept), context.now if end is None else end


def _summed(context: QueryContext, start: Instant, end: Instant | None) -> list[hourly.Span]:
    """Where hourly sums can stand in for the runs."""
    span = summable_span(context, start, end)
    rows = context.rows(
        hourly.sound_hours(context.tenant, span), owner=context.tenant or hourly.ALL_TENANTS
    )
    spans = hourly.spans(row["hour"] for row in rows)
    return nlargest(_MOST_SPANS, spans, key=lambda span: span[1] - span[0])


def _bucket(row: Row) -> Row:
    return {
        "start": format_instant(row["start"]),
        "counts": dict(zip(PUBLIC_STATUSES, row["counts"], strict=True)),
        "occurrences": row["occurrences"],
        "lateness_seconds": _percentiles(row["lateness"]),
        "duration_seconds": _percentiles(row["duration"]),
    }


def _percentiles(values: list[float | None]) -> dict[str, float | None]:
    return {
        name: None if value is None else round(value) / SECOND
        for name, value in zip(_PERCENTILES, values, strict=True)
    }
