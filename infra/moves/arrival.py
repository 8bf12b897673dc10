"""Opens a tenant in its new cell once it has left the old one. A mover or any node may do it."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from commands import moving
from commands.ports import PLAN_LANE
from domain.errors import Unavailable
from domain.run.run import Run
from domain.times import Instant
from infra.moves import signs_of_life, stages
from infra.moves.stages import Move, Overtaken
from infra.postgres import placements
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore
from infra.settings import MAIN_CELL

log = logging.getLogger(__name__)

Stores = Mapping[str, PostgresStore]


def store_of(stores: Stores, cell: str, tenant: str) -> PostgresStore:
    if cell not in stores:
        raise placements.lacks(cell, f"the tenant {tenant} is")
    return stores[cell]


def mend(stores: Stores, cell: str) -> None:
    """One pass of a node's duty: no tenant stays shut because its mover has died."""
    for move in stages.unfinished(stores[cell], lapsed=True):
        # If the other cell is away, that must not pass for an absence of this one.
        with suppress(Overtaken, Unavailable):
            if move.stage == "left":
                arrive(stores, cell, move)
            else:
                stages.call_off(stores[cell], move)
                log.warning("called off a move that had stalled", extra={"tenant": move.tenant})


def arrive(stores: Stores, source: str, left: Move) -> None:
    """Each part is done once, by whoever gets to it first."""
    target = store_of(stores, left.cell, left.tenant)
    with stores[source].session() as session:
        holders, signs = session.leases.live_owners(), signs_of_life.read(session)

    def open_tenant(session: PostgresSession) -> None:
        # Before any lease is locked, since a scheduler that is back locks the outages first.
        signs_of_life.adopt(session, signs, target.lease)
        _add_heads(session, left.tenant)
        running = session.runs.starting_after(left.tenant, 0)
        moving.adopt_attempts(session, running, _leases_for(session, running, holders))
        stages.excuse_silence(session, left.tenant, target.lease)

    with suppress(Overtaken):
        stages.take_step(target, left._replace(stage="arriving"), open_tenant, "here")
    placements.record_move(stores[MAIN_CELL], left.tenant, left.cell, left.number)
    with suppress(Overtaken), stages.step(stores[source], left, "clearing") as session:
        session.sql("DELETE FROM heads WHERE tenant = $1", left.tenant)


def _add_heads(session: PostgresSession, tenant: str) -> None:
    session.heads.add(
        session.sql(
            """
            SELECT lane, $1::text, min(ready_at) FROM open_runs
            WHERE lane IS NOT NULL AND NOT running AND tenant = $1 GROUP BY lane
            UNION ALL SELECT $2, $1, min(plan_at) FROM job_cursors WHERE tenant = $1
            """,
            tenant,
            PLAN_LANE,
        )
    )


def _leases_for(
    session: PostgresSession, running: list[Run], holders: Mapping[int, str]
) -> dict[int, int]:
    """A request that is out goes on under the lease that its process has in this cell."""
    latest: dict[int, Instant] = {}
    for run in running:
        if (lease := moving.node_lease(run)) and run.attempt:
            latest[lease] = max(latest.get(lease, 0), run.attempt.started_at)
    own = {holder: lease for lease, holder in session.leases.live_owners().items()}
    leases = {}
    for former, started_at in latest.items():
        lease = own.get(holders.get(former, ""))
        if lease is None or not session.leases.advance_watermark(lease, started_at):
            # Its holder is gone, and the reaper finds it under a dead lease.
            lease = session.leases.take("move", scheduler=False)
            session.leases.advance_watermark(lease, started_at)
            session.leases.end(lease)
        leases[former] = lease
    return leases
