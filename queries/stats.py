"""Counts and percentiles of runs, by when they were scheduled."""

from domain.times import DAY, SECOND, Duration, Instant, format_instant
from projections import shown
from queries import runs
from queries.reading import CursorInstant, Page, Reading, Row, key_in, page

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
# Within 1 %, in bounded memory, and the same for the same runs in any order.
_QUANTILES_IF = f"quantilesBFloat16If({', '.join(map(str, _PERCENTILES.values()))})"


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
    instant = "toUnixTimestamp64Milli(r.scheduled_at)"
    counts = ", ".join(f"countIf({shown.has_status(status)})" for status in shown.STATUSES)
    rows = reading.rows(
        f"""SELECT {instant} - positiveModulo({instant}, {bucket}) AS start,
            [{counts}] AS counts, sum(r.occurrences) AS occurrences,
            {_QUANTILES_IF}(r.lateness, {shown.HAS_STARTED}) AS lateness,
            {_QUANTILES_IF}(r.duration, {shown.HAS_ENDED} AND r.attempt > 0) AS duration
        FROM {runs.table_for(wanted)} AS r FINAL WHERE {runs.conditions(reading, wanted)}
        GROUP BY start ORDER BY start LIMIT {limit + 1}""",
        **runs.parameters(wanted),
    )
    found = page(rows, limit, lambda row: (row["start"],))
    return Page([_bucket(row) for row in found.items], found.next_cursor)


def _bucket(row: Row) -> Row:
    return {
        "start": format_instant(row["start"]),
        "counts": dict(zip(shown.STATUSES, row["counts"], strict=True)),
        "occurrences": row["occurrences"],
        "lateness_seconds": _percentiles(row["lateness"]),
        "duration_seconds": _percentiles(row["duration"]),
    }


def _percentiles(values: list[float | None]) -> dict[str, float | None]:
    return {
        name: None if value is None else round(value) / SECOND
        for name, value in zip(_PERCENTILES, values, strict=True)
    }
