"""Taking a node's lease. The first scheduler back after an outage records it."""

from commands.ports import Store
from domain.job_runs.catch_up import Outage


def take_lease(store: Store, node: str, *, scheduler: bool) -> int:
    with store.transaction() as session:
        if scheduler:
            session.leases.lock_outages()
            present = session.present()
            if present.silent_since is not None:
                session.leases.add_outage(Outage(present.silent_since, present.now))
        return session.leases.take(node, scheduler=scheduler)
