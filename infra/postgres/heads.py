"""Heads say which tenants have work in a lane, so that no pass scans one's backlog to find another.

Whoever makes work ready adds a head in the same transaction. Whoever has served a tenant replaces
the heads that it can see by one for the work that it can see, in one statement and so in one
snapshot. Work that is not yet committed keeps its own head, so none is ever left without.
"""

from collections.abc import Collection, Iterable, Sequence

from commands.ports import PLAN_LANE, Soonest
from domain.times import Duration, Instant
from infra.postgres.sql import Sql, literals, texts

RANKS = "generate_series(0, 5)"

_OF_LANE = "lane = {lane} AND tenant <> ALL({but})"
_OF_TENANT = "lane || '/' || tenant = {lane} || '/' || {tenant}"

_TENANTS = "SELECT tenant FROM heads WHERE {which} AND turn_at <= $2 ORDER BY turn_at LIMIT $3"
_ALL_TENANTS = _TENANTS.format(which=_OF_LANE.format(lane="$1", but="$4"))
_ONE_TENANT = _TENANTS.format(which=_OF_TENANT.format(lane="$1", tenant="$4"))


def _first(when: str) -> str:
    first = "(SELECT ready_at FROM heads WHERE {} AND " + when + " ORDER BY turn_at LIMIT 1)"
    of_lane = first.format(_OF_LANE.format(lane="name", but="$4"))
    of_tenant = first.format(_OF_TENANT.format(lane="name", tenant="whose"))
    return f"CASE WHEN whose IS NULL THEN {of_lane} ELSE {of_tenant} END"


_SOONEST = f"""
WITH clock AS MATERIALIZED (SELECT now_ms() AS now)
SELECT now, {_first("turn_at <= now")}, {_first("turn_at > now AND turn_at <= now + $3")}
FROM clock, unnest($1, $2) AS asked (name, whose)
"""

_PASS_TURN = f"""
WITH gone AS (
    DELETE FROM heads WHERE ctid = ANY(ARRAY(
        SELECT seen.ctid FROM unnest($2) AS whose, LATERAL (
            SELECT ctid FROM heads WHERE {_OF_TENANT.format(lane="$1", tenant="whose")}
            ORDER BY turn_at LIMIT 2000 FOR UPDATE SKIP LOCKED
        ) AS seen
    ))
    RETURNING tenant
), next AS MATERIALIZED (
    SELECT tenant, ({{ready_at}}) AS ready_at FROM (SELECT DISTINCT tenant FROM gone) AS served
)
INSERT INTO heads (lane, tenant, ready_at, turn_at)
SELECT $1, tenant, ready_at, greatest(ready_at, (SELECT now_ms()))
FROM next WHERE ready_at IS NOT NULL
"""
_PASS_PLANNING_TURN = _PASS_TURN.format(
    ready_at="SELECT plan_at FROM job_cursors WHERE tenant = served.tenant"
    " AND plan_at IS NOT NULL ORDER BY plan_at LIMIT 1"
)
_PASS_RUNNING_TURN = _PASS_TURN.format(
    ready_at=f"""
    SELECT min(first.ready_at) FROM {RANKS} AS this, LATERAL (
        SELECT ready_at FROM open_runs WHERE lane = $1 AND tenant = served.tenant AND rank = this
        ORDER BY ready_at LIMIT 1
    ) AS first"""
)


class Heads:
    def __init__(self, sql: Sql, shut: Collection[str] = ()) -> None:
        self._sql = sql
        self._shut = shut

    def add(self, ready: Iterable[tuple[str | None, str, Instant | None]]) -> None:
        """Each is a lane, a tenant and a time. One with no lane or no time needs no head."""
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

    def tenants(
        self, lane: str, until: Instant, most: int, only: str | None, but: Collection[str]
    ) -> list[str]:
        if only is None:
            rows = self._sql(_ALL_TENANTS, lane, until, most, texts([*but, *self._shut]))
        elif only in self._shut:
            rows = []
        else:
            rows = self._sql(_ONE_TENANT, lane, until, 1, only)
        return list(dict.fromkeys(tenant for (tenant,) in rows))

    def soonest(
        self, lanes: Sequence[tuple[str, str | None]], ahead: Duration, but: Collection[str]
    ) -> tuple[Instant, list[Soonest]]:
        names, tenants = zip(*lanes, strict=True)
        rows = self._sql(_SOONEST, texts(names), texts(tenants), ahead, texts(but))
        return rows[0][0], [Soonest(due, next) for _, due, next in rows]

    def pass_turn(self, lane: str, tenants: Collection[str]) -> None:
        if tenants:
            statement = _PASS_PLANNING_TURN if lane == PLAN_LANE else _PASS_RUNNING_TURN
            self._sql(statement, lane, texts(tenants))

    def tidy(self, before: Instant) -> None:
        """Heads pile up in a lane that nobody serves."""
        for lane, tenants in self._sql(
            "SELECT lane, array_agg(DISTINCT tenant) FROM heads WHERE turn_at < $1 GROUP BY lane",
            before,
        ):
            self.pass_turn(lane, tenants)
