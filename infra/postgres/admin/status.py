"""Reads a cell's backlog, leases and duties, for the status route and the metrics."""

from typing import Any

from commands.ports import STRETCH_LANE
from commands.runs import unstaged
from domain.times import SECOND, format_instant
from infra.postgres.moves.fence import SHUT_TENANTS
from infra.postgres.store import PostgresStore


def backlog(store: PostgresStore) -> tuple[int, float]:
    """Returns how many runs are due and unclaimed, and how many seconds the oldest has waited."""
    with store.session() as session:
        ((count, oldest),) = session.sql(
            f"""
            SELECT count(*), coalesce(now_ms() - min(ready_at), 0) FROM open_runs
            WHERE lane IS NOT NULL AND NOT running AND ready_at <= (SELECT now_ms())
                AND lane <> '{STRETCH_LANE}' AND tenant <> ALL({SHUT_TENANTS})
            """
        )
    more, since = unstaged.count_claimable(store)
    return count + more, max(oldest, store.now() - since if since else 0) / SECOND


def seconds_up(store: PostgresStore) -> float:
    """Returns the time since the Postgres server started."""
    with store.session() as session:
        ((seconds,),) = session.sql("SELECT date_part('epoch', now() - pg_postmaster_start_time())")
    return float(seconds)


def cell_status(store: PostgresStore) -> dict[str, Any]:
    """Returns the cell's entry in the response of `/v1/status`."""
    runs, seconds = backlog(store)
    with store.session() as session:
        leases = session.sql(
            "SELECT node, scheduler, renewed_at, expires_at FROM leases WHERE NOT dead ORDER BY id"
        )
        duties = session.sql("SELECT duty, holder FROM duties WHERE expires_at > now_ms()")
        ((running, unrelayed),) = session.sql(
            """
            SELECT (SELECT count(*) FROM open_runs WHERE running AND ready_at <= (SELECT now_ms())),
                (SELECT coalesce(sum(size), 0) FROM outbox)
            """
        )
    return {
        "backlog_runs": runs,
        "backlog_seconds": seconds,
        "running_runs": running,
        "unrelayed_events": unrelayed,
        "duties": dict(duties),
        "leases": [
            {
                "holder": owner,
                "scheduler": scheduler,
                "renewed_at": format_instant(renewed_at),
                "expires_at": format_instant(expires_at),
            }
            for owner, scheduler, renewed_at, expires_at in leases
        ],
    }
