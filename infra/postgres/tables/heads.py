"""The table `heads`, which says which lanes have work and since when.

With it, no pass scans one tenant's backlog to find another tenant's work.

A transaction that makes work ready also adds a head. A transaction that has served a lane replaces
the heads that it can see with one head for the work that it can see, in one statement and so in one
snapshot. Work that is not yet committed keeps its own head, so no work is ever left without one.

While an old snapshot is open, as during `pg_dump`, Postgres cannot remove dead rows. So each
frequent scan here starts from a bound that the caller knows, and not from the start of its index.
"""

from collections.abc import Collection, Iterable, Mapping

from commands.dispatch.lanes.names import CHANGE_LANE, THROTTLE_SEPARATOR
from commands.ports import PLAN_LANE, PUSH_LANE, Head, Lane, NewHeads
from domain.run import priority
from domain.times import Instant
from infra.postgres.driver.sql import Sql, literals, texts
from infra.postgres.moves.fence import SHUT_TENANTS

RANKS = f"generate_series({priority.RANKS[0]}, {priority.RANKS[-1]})"

_DUE = f"""
SELECT tenant, turn_at, ready_at FROM heads
WHERE lane = $1 AND turn_at BETWEEN $3 AND (SELECT now_ms()) AND tenant <> ALL({SHUT_TENANTS})
ORDER BY turn_at LIMIT $2
"""

# A poll's position is its Postgres snapshot. A head that the poll could not see was added by a
# transaction that had not begun then, or by one that the snapshot lists as in progress.
_BEFORE_ALL = "1:1:"
_ADDED_AFTER = f"""
SELECT NULL, pg_current_snapshot()::text, now_ms(), NULL
UNION ALL
SELECT lane, tenant, min(turn_at), min(ready_at) FROM (
    SELECT * FROM heads WHERE added_in >= pg_snapshot_xmax($1::text::pg_snapshot)
    UNION ALL
    SELECT * FROM heads WHERE added_in = ANY(ARRAY(SELECT pg_snapshot_xip($1::pg_snapshot)))
) AS added
WHERE CASE WHEN $2 THEN lane NOT LIKE '@%' ELSE lane = '{PUSH_LANE}' END
    OR lane = '{CHANGE_LANE}' OR strpos(lane, '{THROTTLE_SEPARATOR}') > 0
GROUP BY tenant, lane
"""

_ASKED = "unnest($1, $2, $3::bigint[]) WITH ORDINALITY AS asked (name, whose, since, place)"
_OF_ASKED = "FROM heads WHERE lane || '/' || tenant = name || '/' || whose AND turn_at >= since"

_CURRENT = f"""
SELECT place, turn_at, ready_at FROM {_ASKED}, LATERAL (
    SELECT min(turn_at) AS turn_at, min(ready_at) AS ready_at {_OF_ASKED} HAVING count(*) > 0
) AS first
"""

# Replaces each lane's heads with one at the back of the round-robin. `ready_at` is a query for the
# time of the lane's earliest work.
_ROTATE = f"""
WITH gone AS (
    DELETE FROM heads WHERE ctid = ANY(ARRAY(
        SELECT seen.ctid FROM {_ASKED}, LATERAL (
            SELECT ctid {_OF_ASKED} ORDER BY turn_at LIMIT 2000 FOR UPDATE SKIP LOCKED
        ) AS seen
    ))
    RETURNING lane, tenant, ready_at
), next AS MATERIALIZED (
    SELECT lane, tenant, ({{ready_at}}) AS ready_at
    FROM (SELECT lane, tenant, min(ready_at) AS since FROM gone GROUP BY lane, tenant) AS served
)
INSERT INTO heads (lane, tenant, ready_at, turn_at)
SELECT lane, tenant, ready_at, greatest(ready_at, (SELECT now_ms()))
FROM next WHERE ready_at IS NOT NULL
"""
_ROTATE_PLAN_LANES = _ROTATE.format(
    ready_at="SELECT plan_at FROM job_cursors WHERE tenant = served.tenant AND plan_at >= since"
    " ORDER BY plan_at LIMIT 1"
)
_ROTATE_RUN_LANES = _ROTATE.format(
    ready_at=f"""
    SELECT min(first.ready_at) FROM {RANKS} AS this, LATERAL (
        SELECT ready_at FROM open_runs
        WHERE lane = served.lane AND tenant = served.tenant AND rank = this AND ready_at >= since
        ORDER BY ready_at LIMIT 1
    ) AS first"""
)


def lane_arrays(lanes: Collection[Lane]) -> tuple[bytes, bytes]:
    """Returns the lanes' names and their tenants, as two array parameters."""
    return texts([lane.name for lane in lanes]), texts([lane.tenant for lane in lanes])


class Heads:
    """Implements the port `Heads`, and adds heads for the other working tables."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def add(self, ready: Iterable[tuple[str | None, str, Instant | None]]) -> None:
        """Adds a head to each lane that has new work, at the earliest time of that work.

        Each item is a lane's name, a tenant and a time. An item with no name or no time is ignored.
        """
        first: dict[tuple[str, str], Instant] = {}
        for lane, tenant, time in ready:
            if lane is not None and time is not None and time <= first.get((lane, tenant), time):
                first[lane, tenant] = time
        if first:
            self._sql(
                """
                INSERT INTO heads (lane, tenant, ready_at, turn_at)
                SELECT lane, tenant, ready_at, greatest(ready_at, (SELECT now_ms()))
                FROM unnest($1, $2, $3::bigint[]) AS new (lane, tenant, ready_at)
                """,
                texts([lane for lane, _ in first]),
                texts([tenant for _, tenant in first]),
                literals(first.values()),
            )

    def due(
        self, name: str, limit: int, since: Instant = 0, *, lock: bool = False
    ) -> dict[Lane, Head]:
        statement = _DUE + ("FOR UPDATE SKIP LOCKED" if lock else "")
        heads: dict[Lane, Head] = {}
        for tenant, turn_at, ready_at in self._sql(statement, name, limit, since):
            lane, head = Lane(name, tenant), Head(turn_at, ready_at)
            heads[lane] = head.earliest(heads.get(lane))
        return heads

    def added_after(self, position: str | None, *, queues: bool) -> NewHeads:
        (_, position_now, now, _), *rows = self._sql(_ADDED_AFTER, position or _BEFORE_ALL, queues)
        heads = [(Lane(name, tenant), Head(turn, ready)) for name, tenant, turn, ready in rows]
        return NewHeads(now, position_now, heads)

    def current(self, lanes: Mapping[Lane, Head]) -> dict[Lane, Head]:
        asked = list(lanes)
        return {
            asked[place - 1]: Head(turn_at, ready_at)
            for place, turn_at, ready_at in self._for_lanes(_CURRENT, lanes)
        }

    def rotate(self, lanes: Mapping[Lane, Head]) -> None:
        planning = {lane: head for lane, head in lanes.items() if lane.name == PLAN_LANE}
        running = {lane: head for lane, head in lanes.items() if lane.name != PLAN_LANE}
        self._for_lanes(_ROTATE_PLAN_LANES, planning)
        self._for_lanes(_ROTATE_RUN_LANES, running)

    def unserved(self, before: Instant) -> list[tuple[Lane, Head]]:
        """Returns the lanes that have been waiting to be served since before that time."""
        rows = self._sql(
            """
            SELECT lane, tenant, min(turn_at), min(ready_at) FROM heads WHERE turn_at < $1
            GROUP BY lane, tenant
            """,
            before,
        )
        return [(Lane(name, tenant), Head(turn, ready)) for name, tenant, turn, ready in rows]

    def _for_lanes(self, statement: str, lanes: Mapping[Lane, Head]) -> list[tuple[int, int, int]]:
        if not lanes:
            return []
        turns = literals([head.turn_at for head in lanes.values()])
        return self._sql(statement, *lane_arrays(lanes), turns)
