"""Counts and percentiles of runs, by when they were scheduled."""

from domain.times import DAY, SECOND, Duration, Instant, format_instant
from projections import shown
from queries import runs
from queries.reading import CursorInstant, Page, Reading, Row, key_in, page

_STATUSES = ("waiting", "running", "retrying", "succeeded", "failed", "cancelled", "skipped")
_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
# Within 1 %, in bounded memory, and the same for the same runs in any order.
_QUANTILES = f"quantilesBFloat16({', '.join(map(str, _PERCENTILES.values()))})"


def list_stats(
    reading: Reading,
    job_id: str | None,
    start: Instant | None,
    end: Instant | None,
    bucket: Duration,
    limit: int,
    cursor: str | None,
) -> Page[Row]:
    """Oldest first. Buckets begin at multiples of their length; one with no runs is left out."""
    if start is None:
        start = (reading.now if end is None else end) - DAY
    if cursor:
        (last,) = key_in(cursor, tuple[CursorInstant])
        start = max(start, last + bucket)
    wanted = runs.RunFilter(job_id=job_id, start=start, end=end)
    rows = reading.rows(
        f"""SELECT instant - positiveModulo(instant, {bucket}) AS start,
            [{", ".join(f"countIf(state = '{status}')" for status in _STATUSES)}] AS counts,
            sum(occurrences) AS occurrences,
            {_QUANTILES}(lateness) AS lateness, {_QUANTILES}(duration) AS duration
        FROM (
            SELECT toUnixTimestamp64Milli(r.scheduled_at) AS instant,
                {shown.RUN["status"]} AS state, r.occurrences AS occurrences,
                if({shown.HAS_STARTED}, r.lateness, NULL) AS lateness,
                if({shown.HAS_ENDED} AND r.attempt > 0, r.duration, NULL) AS duration
            FROM {runs.table_for(wanted)} AS r FINAL WHERE {runs.conditions(reading, wanted)})
        GROUP BY start ORDER BY start LIMIT {limit + 1}""",
        **runs.parameters(wanted),
    )
    found = page(rows, limit, lambda row: (row["start"],))
    return Page([_bucket(row) for row in found.items], found.next_cursor)


def _bucket(row: Row) -> Row:
    return {
        "start": format_instant(row["start"]),
        "counts": dict(zip(_STATUSES, row["counts"], strict=True)),
        "occurrences": row["occurrences"],
        "lateness_seconds": _percentiles(row["lateness"]),
        "duration_seconds": _percentiles(row["duration"]),
    }


def _percentiles(values: list[float | None]) -> dict[str, float | None]:
    return {
        name: None if value is None else round(value) / SECOND
        for name, value in zip(_PERCENTILES, values, strict=True)
    }
