"""Takes a process's lease, and with it records any outage of the cell's schedulers."""

from commands.ports import Store
from domain.job_runs.catch_up import Outage


def take_lease(store: Store, node: str, *, scheduler: bool) -> int:
    """Returns the id of a new lease. A scheduler that finds no other alive records the outage."""
    with store.transaction() as session:
        if scheduler:
            session.leases.lock_outages()
            present = session.present()
            if present.silent_since is not None:
                session.leases.add_outage(Outage(present.silent_since, present.now))
        return session.leases.take(node, scheduler=scheduler)


def has_unrecorded_outage(store: Store) -> bool:
    """Returns whether every scheduler's lease has ended and no scheduler has come back yet.

    The duties wait while this holds, because the catch-up policy needs the outage on record.
    """
    with store.session() as session:
        return session.present().silent_since is not None
