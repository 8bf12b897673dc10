"""Writes runs to the tables `open_runs` and `dead_letters`. `runs.py` reads them."""

from collections.abc import Sequence

from commands.dispatch.lanes.names import lane_name
from commands.ports import PUSH_LANE, STRETCH_LANE
from domain.run.events import AttemptEnded, RunEvent, RunRetried
from domain.run.run import Run
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import encode
from infra.postgres.tables.heads import Heads

# A throttle's claimed runs have this `lane`, with the throttle's name added, so that the index on
# lanes can count them. Such a lane has no heads, and nothing is claimed from it.
IN_FLIGHT_LANE = "@running"
# The column `standing` sorts a job's open runs into groups, so that the oldest of each group can be
# read however long the others are. In order: runs that are claimed or may be; on-time runs, then
# background runs, that wait for the job's slot; stretches and paused runs; failure notices.
_FREE, _ON_TIME_WAITING, _BACKGROUND_WAITING, PARKED, _NOTICE = range(5)
STANDINGS_EXCEPT_NOTICES = f"generate_series({_FREE}, {PARKED})"

_INSERT = """
INSERT INTO open_runs (id, job, scheduled_at, ready_at, review_at, lease, rank, standing, running,
    tenant, lane, state)
SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[],
    $7::smallint[], $8::smallint[], $9::boolean[], $10, $11, $12)
"""
# Unlike a batch UPDATE, an upsert has no join, so stale statistics cannot give it a quadratic plan.
_UPSERT = f"""{_INSERT}
ON CONFLICT (id) DO UPDATE SET scheduled_at = excluded.scheduled_at, ready_at = excluded.ready_at,
    lease = excluded.lease, rank = excluded.rank, standing = excluded.standing,
    running = excluded.running, lane = excluded.lane, state = excluded.state,
    -- Heartbeats extend review_at with no event, so it must not go back while the claim lasts.
    review_at = CASE WHEN open_runs.lease = excluded.lease
        THEN greatest(open_runs.review_at, excluded.review_at) ELSE excluded.review_at END
"""


def store_runs(sql: Sql, events: Sequence[RunEvent]) -> None:
    """Brings `open_runs`, `dead_letters` and the lanes' heads up to date with the events."""
    runs = {event.run.id: event.run for event in events}.values()
    if new := [run for run in runs if run.ended_at is None and run.version == 1]:
        _write_open(sql, _INSERT, new)
    if changed := [run for run in runs if run.ended_at is None and run.version > 1]:
        _write_open(sql, _UPSERT, changed)
    if ended := [run.id for run in runs if run.ended_at is not None]:
        sql("DELETE FROM open_runs WHERE id = ANY($1::uuid[])", uuids(ended))
    # An attempt that ends frees capacity in its throttle. A new head wakes the lane waiting for it.
    Heads(sql).add(
        (lane_name(run.queue or PUSH_LANE, run.throttle), run.tenant, run.attempt.ended_at)
        for event in events
        if (run := event.run).throttle and run.attempt and type(event) is AttemptEnded
    )
    if retried := [event.run.id for event in events if type(event) is RunRetried]:
        sql("DELETE FROM dead_letters WHERE id = ANY($1::uuid[])", uuids(retried))
    if failed := [run for run in runs if run.status == "failed"]:
        sql(
            "INSERT INTO dead_letters (id, tenant, state) SELECT * FROM unnest($1::uuid[], $2, $3)"
            " ON CONFLICT (id) DO UPDATE SET state = excluded.state",
            uuids([run.id for run in failed]),
            texts([run.tenant for run in failed]),
            blobs([encode(run) for run in failed]),
        )


def _write_open(sql: Sql, statement: str, runs: list[Run]) -> None:
    lanes = [_lane(run) for run in runs]
    sql(
        statement,
        uuids([run.id for run in runs]),
        uuids([run.job_stream for run in runs]),
        literals([run.scheduled_at for run in runs]),
        literals([run.ready_at for run in runs]),
        literals([run.review_at for run in runs]),
        literals([run.claim.lease if run.claim else None for run in runs]),
        literals([run.rank for run in runs]),
        literals([_standing(run) for run in runs]),
        literals([run.claim is not None for run in runs]),
        texts([run.tenant for run in runs]),
        texts(lanes),
        blobs([encode(run) for run in runs]),
    )
    Heads(sql).add(
        (lane, run.tenant, run.ready_at)
        for lane, run in zip(lanes, runs, strict=True)
        if not run.claim
    )


def _lane(run: Run) -> str | None:
    """Returns the run's `lane` column. None keeps the run out of the index that claims read."""
    if run.stretch:
        return STRETCH_LANE
    if run.claim:
        return run.throttle and lane_name(IN_FLIGHT_LANE, run.throttle)
    return None if run.waits_for else lane_name(run.queue or PUSH_LANE, run.throttle)


def _standing(run: Run) -> int:
    if run.notice:
        return _NOTICE
    if run.stretch or run.waits_for == "resume":
        return PARKED
    if run.waits_for:
        return _BACKGROUND_WAITING if run.background else _ON_TIME_WAITING
    return _FREE
