"""Opens a tenant in its new cell once it has left the old one. The mover or any node may do it."""

from contextlib import suppress

from commands.moves import attempts, placements, stages
from commands.moves.ports import Move, MoveSession, Stores
from commands.moves.stages import Overtaken
from domain.names import MAIN_CELL


def arrive(stores: Stores, source: str, left: Move) -> None:
    """Opens the tenant in the new cell, records its placement, and marks the old rows as leftovers.

    Several processes may call it at once. Each part is done once, by whichever gets to it first.
    """
    target = placements.store_of(stores, left.cell, left.tenant)
    with stores[source].session() as session:
        owners, renewals = session.leases.live_owners(), session.handover.scheduler_renewals()

    def open_tenant(session: MoveSession) -> None:
        # Schedulers renew their leases less often in an idle cell. If they all stop, its outage
        # seems to begin earlier, and would miss runs that fell due while the old cell was served.
        # This comes before any lease is locked, because a starting scheduler locks outages first.
        session.handover.adopt_scheduler_renewals(renewals)
        session.handover.add_heads(left.tenant)
        attempts.adopt(session, left.tenant, owners)
        # No heartbeat or report could come in while the tenant was frozen.
        session.handover.extend_reviews(left.tenant)

    with suppress(Overtaken):
        stages.step_with_retries(target, left._replace(stage="arriving"), open_tenant, "here")
    placements.record_move(stores[MAIN_CELL], left)
    with suppress(Overtaken), stages.step(stores[source], left, "clearing") as session:
        session.tenant_rows.delete_heads(left.tenant)
