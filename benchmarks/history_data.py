"""Ninety days of made-up history, generated inside ClickHouse.

The runs are not merged, to save time. Instead the parts are written as merges would leave them: a
tenant's month in one piece, and the last day in ever smaller parts that each hold all tenants.
"""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from domain.job import lifecycle
from domain.job.definition import Definition
from domain.job.target import HttpTarget
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, SECOND
from projections import tables
from projections.expressions import time
from projections.layout import Feed, Layout
from projections.published import job_row

TENANTS = 20_000
DAYS = 90
# Tenant n has about 1/n of the runs of tenant 1, which so has 7 % of all.
LARGEST, MIDDLING = "tenant-00001", "tenant-00100"
MOST_JOBS = 400_000

_RUNS_AT_ONCE = 3_000_000
_RECENT_PARTS = 8
_PLACEHOLDER = 4_000_000_000_000
_BIG_BLOCKS = f"""SETTINGS min_insert_block_size_rows = {_RUNS_AT_ONCE}, max_threads = 1,
    min_insert_block_size_bytes = 0, compile_expressions = 1"""
_JOBS_OF_TENANT = f"if(t = 1, {MOST_JOBS}, greatest(intDiv(60000, t), 3))"
_TENANT = "concat('tenant-', substring(toString(100000 + t), 2))"
_NO_MERGES = [
    f"ALTER TABLE tickwell.{table} MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0"
    for table in ("runs_by_time", "runs_by_job", "setbacks")
]
# Dated back, as if each hour had been written in its own time.
_CHANGED_HOURS = f"""INSERT INTO tickwell.changed_hours
    SELECT tenant, intDiv(toUnixTimestamp64Milli(scheduled_at), {HOUR}) * {HOUR} AS hour, hour
    FROM tickwell.runs_by_time GROUP BY tenant, hour"""


def stages(runs: int, now: int) -> Iterator[list[str]]:
    """The statements of one stage may run at the same time."""
    layout = Layout("tickwell")
    yield _NO_MERGES
    # Only each job's latest run would leave a trace there.
    yield ["DROP VIEW tickwell.runs_by_time_to_next_occurrences"]
    oldest = now - DAYS * DAY + 2 * HOUR
    months = [day for day in range(oldest // DAY * DAY + DAY, now - DAY, DAY) if _is_first(day)]
    yield [_jobs(now), *_periods([oldest, *months, now - DAY], runs, now)]
    for feed in tables.MIGRATIONS[0]:
        if isinstance(feed, Feed):
            yield layout.create(feed)
    yield _recent_runs(runs, now)
    yield [_CHANGED_HOURS]
    yield [f"OPTIMIZE TABLE tickwell.{table}" for table in ("next_occurrences", "last_outcomes")]


def last_day(runs: int, now: int) -> list[str]:
    """Returns the statements for all the jobs, and for about that many runs of the last day."""
    return [*_NO_MERGES, _jobs(now), *_recent_runs(runs * DAYS, now), _CHANGED_HOURS]


def _recent_runs(runs: int, now: int) -> list[str]:
    return list(_periods([*(now - DAY // 3**n for n in range(_RECENT_PARTS)), now], runs, now))


def _is_first(day: int) -> bool:
    return datetime.fromtimestamp(day // SECOND, UTC).day == 1


def _following(now: int) -> str:
    """Each job is daily, and next due in an hour or more, so none falls due in the benchmark."""
    return f"({(now + HOUR) // SECOND} + intHash64(t * {MOST_JOBS} + j) % 86400) * 1000"


def _jobs(now: int) -> str:
    definition = Definition(
        Schedule(every=DAY, starts_at=_PLACEHOLDER),
        HttpTarget("https://example.com/hooks/report"),
        labels={"team": "reports"},
    )
    created = now - DAYS * DAY
    draft = lifecycle.Draft(definition, b"null")
    job = lifecycle.create(
        "T", "J", draft, paused=False, deleted=None, now=created, retention=0
    ).job
    state = job_row(job).state.replace('["T","J",', "")
    before, after = state.split(str(_PLACEHOLDER))
    return f"""
        INSERT INTO tickwell.job_versions (tenant, job_id, version, status, created_at, updated_at,
            planned_at, first_occurrence, state, target_type, timezone, every, labels)
        SELECT {_TENANT} AS tenant, concat('job-', j) AS job_id, 1, 'active',
            {time(created)} AS at, at, at, {_following(now)} AS next,
            concat('["', tenant, '","', job_id, '",', '{before}', next, '{after}'),
            'http', 'UTC', {DAY}, map('team', 'reports')
        FROM (SELECT number AS t FROM numbers(1, {TENANTS}))
        ARRAY JOIN range({_JOBS_OF_TENANT}) AS j {_BIG_BLOCKS}"""


def _periods(bounds: list[int], runs: int, now: int) -> Iterator[str]:
    """One run in fifty fails its first attempt, and half of those their second and last too."""
    for start, end in pairwise(bounds):
        total = round(runs * (end - start) / (DAYS * DAY - 2 * HOUR))
        for first in range(0, total, _RUNS_AT_ONCE):
            numbers = f"numbers({first}, {min(_RUNS_AT_ONCE, total - first)})"
            # In the table's order, by tenant and time, which leaves little to sort.
            facts = f"""
                WITH (number + 0.5) * {math.log(TENANTS) / total} AS place,
                    toUInt32(exp(place)) AS t,
                    least(greatest((place - log(t)) / log1p(1 / t), 0), 0.9999999) AS share,
                    toUInt64({start / SECOND} + share * {(end - start) / SECOND}) * 1000 AS at,
                    intHash64(number + {start * 1000}) AS luck,
                    toUInt32(pow({_JOBS_OF_TENANT}, intHash32(luck) / 4294967296)) - 1 AS j,
                    luck % 50 = 0 AS troubled, luck % 100 = 0 AS failed, troubled * 10500 AS waited,
                    20 + bitShiftRight(luck, 24) % 800 AS took
                SELECT {_TENANT}, concat('job-', toString(j)),
                    reinterpretAsUUID(bitShiftLeft(toUInt128(intHash64(luck)), 64)
                        + (at * 65536 + bitShiftRight(luck, 48))),
                    {time("at")} AS scheduled, scheduled, bitShiftRight(luck, 8) % 40,
                    ['node-0', 'node-1', 'node-2'][luck % 3 + 1], took"""
            columns = """tenant, job_id, id, scheduled_at, filed_at, lateness, holder,
                attempt_duration, version, attempt, error, outcome, http_status, output"""
            yield f"""
                INSERT INTO tickwell.runs_by_time ({columns}, job_version, target_type, trigger,
                    status, occurrences, following_after, duration, attempt_after)
                {facts}, 3 + 2 * troubled, 1 + troubled, {_attempt_end("failed")}, 1,
                    toLowCardinality('http'), toLowCardinality('schedule'),
                    if(failed, 'failed', 'succeeded'), 1, {_following(now)} - at,
                    waited + took, waited
                FROM {numbers} {_BIG_BLOCKS}"""
            yield f"""
                INSERT INTO tickwell.setbacks ({columns}) {facts}, 3, 1, {_attempt_end("true")}
                FROM {numbers} WHERE troubled {_BIG_BLOCKS}"""


def _attempt_end(failed: str) -> str:
    return f"""if({failed}, 'the target answered 503', NULL), if({failed}, 'failed', 'succeeded'),
        if({failed}, 503, 200), if({failed}, 'Service Unavailable', '{{"ok":true}}')"""
