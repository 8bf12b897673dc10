"""Ninety days of made-up history, generated inside ClickHouse and written through its feeds."""

from collections.abc import Iterator

from domain.job import lifecycle
from domain.job.definition import Definition
from domain.job.target import HttpTarget
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, SECOND
from projections.published import job_row
from projections.shown import time

TENANTS = 20_000
DAYS = 90
# Tenant n has about 1/n of the runs of tenant 1, which so has 7 % of all.
LARGEST, MIDDLING, SMALLEST = "tenant-1", "tenant-100", f"tenant-{TENANTS - 1}"
MOST_JOBS = 400_000

_RUNS_AT_ONCE = 2_000_000
_PLACEHOLDER = 4_000_000_000_000
_BIG_BLOCKS = (
    f"SETTINGS min_insert_block_size_rows = {_RUNS_AT_ONCE}, min_insert_block_size_bytes = 0"
)
_JOBS_OF_TENANT = f"if(t = 1, {MOST_JOBS}, greatest(intDiv(60000, t), 3))"


def statements(runs: int, now: int) -> Iterator[str]:
    # Each job is daily, and next due in an hour or more, so none falls due during the benchmark.
    following = f"({(now + HOUR) // SECOND} + cityHash64(t, j) % 86400) * 1000"
    yield _jobs(now, following)
    for first in range(0, runs, _RUNS_AT_ONCE):
        yield from _runs(runs, first, now, following)


def _jobs(now: int, following: str) -> str:
    definition = Definition(
        Schedule(every=DAY, starts_at=_PLACEHOLDER),
        HttpTarget("https://example.com/hooks/report"),
        labels={"team": "reports"},
    )
    created = now - DAYS * DAY
    draft = lifecycle.Draft(definition, b"null")
    job = lifecycle.create("T", "J", draft, paused=False, deleted=None, now=created, memory=0).job
    state = job_row(job).state.replace('["T","J",', "")
    before, after = state.split(str(_PLACEHOLDER))
    return f"""
        INSERT INTO tickwell.job_versions (tenant, job_id, version, status, created_at, updated_at,
            planned_at, first_occurrence, state, target_type, timezone, every, labels)
        SELECT concat('tenant-', t) AS tenant, concat('job-', j) AS job_id, 1, 'active',
            {time(created)} AS at, at, at, {following} AS next,
            concat('["', tenant, '","', job_id, '",', '{before}', next, '{after}'),
            'http', 'UTC', {DAY}, map('team', 'reports')
        FROM (SELECT number AS t FROM numbers(1, {TENANTS}))
        ARRAY JOIN range({_JOBS_OF_TENANT}) AS j {_BIG_BLOCKS}"""


def _runs(total: int, first: int, now: int, following: str) -> Iterator[str]:
    """One run in fifty fails its first attempt, and half of those their second and last too."""
    count = min(_RUNS_AT_ONCE, total - first)
    span = DAYS * DAY - HOUR
    for attempt in (1, 2):
        only = "WHERE troubled" if attempt == 1 else ""
        yield f"""
            INSERT INTO tickwell.runs_by_time (tenant, job_id, id, version, job_version,
                target_type, trigger, status, scheduled_at, occurrences, following_after,
                lateness, duration, error, attempt, holder, attempt_after, attempt_duration,
                outcome, http_status, output)
            WITH toUInt64(pow({TENANTS}, intHash32(number) / 4294967296)) AS t,
                toUInt64(pow({_JOBS_OF_TENANT}, intHash32(number + {total}) / 4294967296)) - 1 AS j,
                intDiv({now - span} + toUInt64(number * {span / total}), 1000) * 1000 AS at,
                intHash64(number) AS luck,
                luck % 50 = 0 AS troubled,
                {"true" if attempt == 1 else "luck % 100 = 0"} AS failed,
                if(troubled, {attempt}, 1) AS attempt,
                (attempt - 1) * 10500 AS waited,
                20 + bitShiftRight(luck, 24) % 800 AS took
            SELECT concat('tenant-', t), concat('job-', j),
                reinterpretAsUUID(bitShiftLeft(toUInt128(cityHash64(number)), 64)
                    + at * 65536 + bitShiftRight(luck, 48)),
                1 + 2 * attempt, 1, 'http', 'schedule',
                {"'retrying'" if attempt == 1 else "if(failed, 'failed', 'succeeded')"},
                {time("at")}, 1, {following} - at, bitShiftRight(luck, 8) % 40,
                {"0" if attempt == 1 else "waited + took"},
                if(failed, 'the target answered 503', NULL), attempt, concat('node-', luck % 3),
                waited, took, if(failed, 'failed', 'succeeded'),
                if(failed, 503, 200), if(failed, 'Service Unavailable', '{{"ok":true}}')
            FROM numbers({first}, {count}) {only} {_BIG_BLOCKS}"""
