"""The ClickHouse tables, as numbered migrations. One that has been released never changes.

    run rows -> runs_by_time -> runs_by_job, setbacks, next_occurrences, last_outcomes
    job rows -> job_versions -> job_states, next_occurrences, last_outcomes
    changed_hours and runs_by_time -> hourly_sums, summed_hours (see `hourly.py`)

Readers go through `shown.py`, since a table also holds versions that were superseded.
"""

from domain.times import DAY, SECOND, Duration
from projections import last_outcomes
from projections.layout import Change, ChangedFeed, Feed, NewColumn, Table

_TIME = "DateTime64(3, 'UTC') CODEC(Delta, ZSTD)"
_DISTANCE = "Int64 CODEC(T64, ZSTD)"
_INSTANT = "Int64 CODEC(Delta, ZSTD)"
_SKETCH = "AggregateFunction(quantileBFloat16, Int64) CODEC(ZSTD)"
_WORD = "LowCardinality(String) CODEC(ZSTD)"
_MAYBE_WORD = "LowCardinality(Nullable(String)) CODEC(ZSTD)"

# `filed_at` is the time in the run's id, which is recent even for a backfill, so an insert touches
# few partitions. Queries rely on its never being before `scheduled_at`, as a stretch's id may be.
_RUN = f"""
    tenant {_WORD},
    job_id String CODEC(ZSTD),
    id UUID CODEC(ZSTD),
    filed_at DateTime64(3, 'UTC')
        DEFAULT greatest(
            fromUnixTimestamp64Milli(toInt64(bitShiftRight(toUInt128(id), 80))), scheduled_at)
        CODEC(Delta, ZSTD),
    version UInt32 CODEC(ZSTD),
    job_version UInt32 CODEC(ZSTD),
    target_type {_WORD},
    trigger {_WORD},
    status Enum8('withdrawn' = 0, 'waiting' = 1, 'running' = 2, 'retrying' = 3, 'succeeded' = 4,
        'failed' = 5, 'cancelled' = 6, 'skipped' = 7) CODEC(ZSTD),
    scheduled_at {_TIME},
    due_after {_DISTANCE},
    occurrences UInt64 CODEC(ZSTD),
    cancel_requested Bool CODEC(ZSTD),
    lateness {_DISTANCE},
    duration {_DISTANCE},
    retry_after {_DISTANCE},
    skip_reason {_MAYBE_WORD},
    error Nullable(String) CODEC(ZSTD),
    attempt UInt32 CODEC(ZSTD),
    attempt_after {_DISTANCE}"""
_ATTEMPT_END = f"""
    holder {_WORD},
    attempt_duration {_DISTANCE},
    outcome {_MAYBE_WORD},
    http_status Nullable(UInt16) CODEC(ZSTD),
    output Nullable(String) CODEC(ZSTD)"""
# `rank` lets a job id that is used again outrank its earlier life, even one that was pruned.
_JOB = f"""
    tenant {_WORD},
    job_id String CODEC(ZSTD),
    version UInt32 CODEC(ZSTD),
    status {_WORD},
    created_at {_TIME},
    updated_at {_TIME},
    rank UInt128
        DEFAULT bitShiftLeft(toUInt128(toUnixTimestamp64Milli(created_at)), 32) + version
        CODEC(ZSTD),
    planned_at {_TIME},
    jitter_offset Int64 CODEC(ZSTD),
    first_occurrence Nullable(Int64) CODEC(ZSTD),
    state String CODEC(ZSTD),
    target_type {_WORD},
    target String CODEC(ZSTD),
    timezone {_WORD},
    priority {_WORD},
    timeout Int64 CODEC(ZSTD),
    max_attempts UInt32 CODEC(ZSTD),
    catch_up {_WORD},
    overlap {_WORD},
    delivery {_WORD},
    cron Nullable(String) CODEC(ZSTD),
    every Nullable(Int64) CODEC(ZSTD),
    paused_reason {_MAYBE_WORD},
    outcome {_MAYBE_WORD},
    description String CODEC(ZSTD),
    labels Map(String, String) CODEC(ZSTD)"""

# A page costs about a millisecond for each part that might hold some of it, and three times that
# for a part with a file to each column. Hence months, compact parts, and merges when they are over.
_MONTH = "toYYYYMM(filed_at)"
_SHARED = "min_rows_for_wide_part = 100000000, materialize_ttl_recalculate_only = 1"
_HISTORY = f"""{_SHARED}, index_granularity = 2048, ttl_only_drop_parts = 1,
    min_age_to_force_merge_seconds = 86400, min_age_to_force_merge_on_partition_only = 1"""
# These lose single rows, and a row must have replaced its elders before it goes.
_CURRENT = f"{_SHARED}, index_granularity = 1024, min_age_to_force_merge_seconds = 86400"

SCHEMA = Table(
    name="schema_state",
    columns="version UInt32, history Int64, migrated_at DateTime64(6, 'UTC') DEFAULT now64(6)",
    key="version",
    rank="migrated_at",
    shard="version",
)

_FIRST: list[Change] = [
    Table(
        name="runs_by_time",
        columns=f"""{_RUN}, {_ATTEMPT_END},
            queue {_MAYBE_WORD},
            following_after {_DISTANCE},
            INDEX statuses status TYPE set(0) GRANULARITY 4,
            INDEX filed filed_at TYPE minmax GRANULARITY 2""",
        key="tenant, scheduled_at, filed_at, id",
        rank="version",
        partition=_MONTH,
        settings=_HISTORY,
    ),
    Table(
        name="runs_by_job",
        columns=_RUN,
        key="tenant, job_id, scheduled_at, filed_at, id",
        rank="version",
        partition=_MONTH,
        settings=_HISTORY,
    ),
    Feed(
        source="runs_by_time",
        target="runs_by_job",
        columns="""tenant, job_id, id, filed_at, version, job_version, target_type, trigger, status,
            scheduled_at, due_after, occurrences, cancel_requested, lateness, duration,
            retry_after, skip_reason, error, attempt, attempt_after""",
    ),
    # Attempts that ended without success. Any other is its run's latest, and stands in the run's
    # row: so the usual run costs no row here, and a claim that is revoked leaves nothing.
    Table(
        name="setbacks",
        columns=f"""tenant {_WORD}, job_id String CODEC(ZSTD), id UUID CODEC(ZSTD),
            filed_at {_TIME}, version UInt32 CODEC(ZSTD), attempt UInt32 CODEC(ZSTD),
            scheduled_at {_TIME}, due_after {_DISTANCE}, lateness {_DISTANCE},
            attempt_after {_DISTANCE}, error Nullable(String) CODEC(ZSTD), {_ATTEMPT_END}""",
        key="tenant, filed_at, id, attempt",
        rank="version",
        partition=_MONTH,
        settings=_HISTORY,
    ),
    Feed(
        source="runs_by_time",
        target="setbacks",
        columns="""tenant, job_id, id, filed_at, version, attempt, scheduled_at, due_after,
            lateness, attempt_after, error, holder, attempt_duration, outcome, http_status,
            output""",
        where="outcome != 'succeeded'",
    ),
    Table(
        name="job_versions",
        columns=_JOB,
        key="tenant, job_id, rank",
        rank="version",
        settings=_CURRENT,
    ),
    Table(name="job_states", columns=_JOB, key="tenant, job_id", rank="rank", settings=_CURRENT),
    Feed(source="job_versions", target="job_states", columns="*"),
    # Each job's next occurrence, by the latest word on it: the job's own, from when its schedule
    # was set or it stopped, or that of an ended occurrence, which cannot be withdrawn.
    Table(
        name="next_occurrences",
        columns=f"""tenant {_WORD}, job_id String CODEC(ZSTD), since Int64 CODEC(ZSTD),
            rank UInt64 CODEC(ZSTD), occurrence Nullable(Int64) CODEC(ZSTD),
            jitter_offset {_DISTANCE}, recurs Bool CODEC(ZSTD)""",
        key="tenant, job_id",
        rank="rank",
        settings=f"{_SHARED}, index_granularity = 8192, min_age_to_force_merge_seconds = 86400",
    ),
    Feed(
        source="job_versions",
        target="next_occurrences",
        columns="""tenant, job_id,
            toUnixTimestamp64Milli(if(status = 'active', planned_at, updated_at)) AS since,
            bitShiftLeft(toUInt64(since), 20) + least(version, 1000000) AS rank,
            first_occurrence AS occurrence, jitter_offset,
            cron IS NOT NULL OR every IS NOT NULL AS recurs""",
    ),
    Feed(
        source="runs_by_time",
        target="next_occurrences",
        columns="""tenant, job_id, toUnixTimestamp64Milli(scheduled_at) + due_after AS since,
            bitShiftLeft(toUInt64(since), 20) AS rank,
            toUnixTimestamp64Milli(scheduled_at) + nullIf(following_after, 0) AS occurrence,
            due_after AS jitter_offset, true AS recurs""",
        where="""trigger IN ('schedule', 'catch_up') AND lateness + duration >= 0
            AND status IN ('succeeded', 'failed', 'cancelled', 'skipped')""",
    ),
    Table(
        name="changed_hours",
        columns=f"""tenant {_WORD}, hour {_INSTANT},
            changed_at Int64 DEFAULT toUnixTimestamp64Milli(now64(3)) CODEC(Delta, ZSTD)""",
        key="tenant, hour",
        rank="changed_at",
        shard="cityHash64(tenant)",
        settings=_SHARED,
    ),
    Table(
        name="hourly_sums",
        columns=f"""tenant {_WORD}, hour {_INSTANT}, covers {_INSTANT},
            counts Array(UInt64) CODEC(ZSTD), occurrence_count UInt64 CODEC(ZSTD),
            latenesses {_SKETCH}, durations {_SKETCH}""",
        key="tenant, hour",
        rank="covers",
        shard="cityHash64(tenant)",
        settings=f"{_SHARED}, index_granularity = 128",
    ),
    Table(
        name="summed_hours",
        columns="hour Int64, covers Int64",
        key="hour",
        rank="covers",
        shard="cityHash64(hour)",
    ),
    Table(
        name="marks",
        columns="""cell String, partition UInt32, partitions UInt16, cells Array(String),
            as_of Int64""",
        key="cell, partition",
        rank="as_of",
        shard="cityHash64(cell)",
        # Merged parts would otherwise stay for eight minutes, and these come by the second.
        settings="old_parts_lifetime = 10",
    ),
    Table(
        name="set_aside",
        columns="""kind String, body String CODEC(ZSTD), error String,
            digest UInt64 DEFAULT sipHash64(body),
            set_aside_at DateTime64(3, 'UTC') DEFAULT now64(3)""",
        key="digest",
        rank="set_aside_at",
        shard="sipHash64(body)",
    ),
]

_SECOND: list[Change] = [
    NewColumn(table="runs_by_job", definition=f"idle {_DISTANCE}"),
    NewColumn(table="runs_by_time", definition=f"idle {_DISTANCE}"),
    NewColumn(table="runs_by_job", definition=f"queue {_MAYBE_WORD}"),
    NewColumn(table="runs_by_job", definition=f"waits_for {_WORD}"),
    NewColumn(table="runs_by_time", definition=f"waits_for {_WORD}"),
    NewColumn(table="runs_by_time", definition=f"throttle {_WORD}"),
    ChangedFeed(
        source="runs_by_time",
        target="runs_by_job",
        columns="""tenant, job_id, id, filed_at, version, job_version, target_type, trigger, status,
            scheduled_at, due_after, occurrences, cancel_requested, lateness, duration,
            retry_after, skip_reason, error, attempt, attempt_after, idle, queue, waits_for""",
    ),
    Table(
        name="homes",
        columns="tenant String, cell String, rank UInt32, gone Bool",
        key="tenant, cell",
        rank="rank",
        shard="cityHash64(tenant)",
    ),
    Table(
        name="calendar_versions",
        columns="""tenant String, name String, version UInt32, changed_at Int64,
            state String CODEC(ZSTD)""",
        key="tenant, name, version",
        rank="changed_at",
        shard="cityHash64(tenant)",
        settings="index_granularity = 64",
    ),
    *(
        NewColumn(table=table, definition=f"{column} CODEC(ZSTD)")
        for table in ("job_states", "job_versions")
        for column in (
            "rrule Nullable(String)",
            "paused_until Nullable(Int64)",
            "pause_note Nullable(String)",
            "calendar Nullable(String)",
        )
    ),
    ChangedFeed(source="job_versions", target="job_states", columns="*"),
    # A timed pause counts as ending on time, so a version from after its end must not outrank that.
    ChangedFeed(
        source="job_versions",
        target="next_occurrences",
        columns="""tenant, job_id,
            least(toUnixTimestamp64Milli(if(status = 'active', planned_at, updated_at)),
                ifNull(paused_until - 1, 9223372036854775807)) AS since,
            bitShiftLeft(toUInt64(since), 20) + least(version, 1000000) AS rank,
            first_occurrence AS occurrence, jitter_offset,
            cron IS NOT NULL OR rrule IS NOT NULL OR every IS NOT NULL AS recurs""",
    ),
    # A row stays for good, to keep a replay from bringing its tenant back (see `erasure.py`).
    Table(
        name="tombstones",
        columns="""tenant String, cell String, deleted_at Int64, set_aside Array(String),
            purged Bool, rank UInt64 DEFAULT 2 * deleted_at + purged,
            written_at Int64 DEFAULT toUnixTimestamp64Milli(now64(3))""",
        key="tenant, cell",
        rank="rank",
        shard="cityHash64(tenant)",
    ),
    NewColumn(table="marks", definition="confirmed Int64"),
    # While a row is here, `as_of` goes no further than it says, whatever the checkpoints.
    Table(
        name="holds",
        columns="""cell String, as_of Int64, rebuilding Bool,
            held_at DateTime64(6, 'UTC') DEFAULT now64(6)""",
        key="cell, as_of, held_at",
        rank="held_at",
        shard="cityHash64(cell)",
    ),
    Table(
        name="last_outcomes",
        columns=f"tenant {_WORD}, job_id String CODEC(LZ4), since Int64, failed Bool",
        key="tenant, job_id",
        rank="since",
        settings=f"{_SHARED}, index_granularity = 8192, min_age_to_force_merge_seconds = 86400",
    ),
    *last_outcomes.FEEDS,
    # With `polls`, this tells why a run waits (see `waiting.py`).
    Table(
        name="limits",
        columns="""tenant String, throttle String, version UInt32, max_in_flight Nullable(Int64),
            rate Nullable(Float64)""",
        key="tenant, throttle",
        rank="version",
        shard="cityHash64(tenant)",
    ),
    Table(
        name="polls",
        columns="tenant String, queue String, worker String, polled_at Int64",
        key="tenant, queue, worker",
        rank="polled_at",
        shard="cityHash64(tenant)",
        settings=f"{_SHARED}, old_parts_lifetime = 10",
    ),
]

MIGRATIONS = [_FIRST, _SECOND]
VERSION = len(MIGRATIONS)


def expiries(history: Duration) -> dict[str, str]:
    """Each table's TTL. It frees the disk; what readers see ends at `history` exactly."""
    seconds = -(-history // SECOND)
    later = f"toIntervalSecond({seconds + 7 * DAY // SECOND})"
    runs = f"toDateTime(filed_at) + toIntervalSecond({seconds})"
    ended = "status IN ('completed', 'deleted')"
    # Capped in 2050, so that the longest history still ends within the range of a DateTime.
    due = "least(intDiv(ifNull(first_occurrence, 0), 1000), 2524608000)"
    hours = f"toDateTime(intDiv(hour, 1000)) + toIntervalSecond({seconds})"
    return {
        "runs_by_time": runs,
        "runs_by_job": runs,
        "setbacks": runs,
        "hourly_sums": hours,
        "summed_hours": hours,
        # A change must outlast the sums that it spoils.
        "changed_hours": f"toDateTime(intDiv(changed_at, 1000)) + {later}",
        "job_states": f"toDateTime(updated_at) + {later} WHERE {ended}",
        # A row cannot know that its job has ended since, so a recurring job's versions stay.
        "job_versions": f"toDateTime(greatest(toInt64(updated_at), {due})) + {later}"
        f" WHERE {ended} OR (cron IS NULL AND rrule IS NULL AND every IS NULL)",
        "next_occurrences": f"toDateTime(intDiv(since, 1000)) + {later} WHERE occurrence IS NULL",
        "polls": "toDateTime(intDiv(polled_at, 1000)) + toIntervalDay(7)",
        "last_outcomes": f"toDateTime(intDiv(since, 1000)) + {later}",
    }
