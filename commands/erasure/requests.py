"""Begins a tenant's erasure for the operator, and tells how far it has come."""

from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias

from commands.erasure import steps
from commands.erasure.ports import Erasure, Stores
from commands.moves import placements
from domain.errors import NotFound, Unavailable
from domain.names import MAIN_CELL
from domain.request_key import RequestKey

Step: TypeAlias = Literal["postgres", "history", "topics", "done"]


class Progress(NamedTuple):
    """What an erasure is deleting. The counts are of the scan of Postgres, over all tenants."""

    tenant: str
    step: Step
    events_scanned: int
    events_estimated: int


def begin(stores: Stores, tenant: str, key: RequestKey | None = None) -> Progress:
    """Records the erasure and stops the tenant's runs. The duties do the rest.

    If the tenant's own cell is unavailable it raises, though the erasure stands.
    """
    with stores[MAIN_CELL].transaction() as session:
        # A name that was never used gets a cell too, in which it opens afterwards.
        home = session.placements.add(tenant, MAIN_CELL)
        placements.store_of(stores, home, tenant)
        if session.erasures.request(tenant, key.id if key else None):
            session.moves.shut_for_erasure(tenant)
        erasure = session.erasures.read(tenant)
    assert erasure is not None
    if erasure.stage not in ("opening", "done"):
        # The tenant's own cell comes first, so that no other cell's outage delays the stop.
        for cell in sorted(stores, key=lambda name: name != home):
            try:
                if (own := steps.shut(stores[cell], erasure)).stage == "stopping":
                    steps.stop_runs(stores[cell], own)
            except Unavailable:
                if cell == home:
                    raise
    return progress(stores, tenant)


def progress(stores: Stores, tenant: str) -> Progress:
    """Returns the progress of the tenant's latest erasure. Raises NotFound if there was none."""
    erasure = steps.read(stores[MAIN_CELL], tenant)
    if erasure is None:
        raise NotFound(f"the tenant {tenant} has never been erased")
    parts: list[Erasure] = []
    estimated = 0
    for store in stores.values():
        with suppress(Unavailable):
            if (part := steps.read(store, tenant)) and part.number == erasure.number:
                is_scanning = part.stage in ("stopping", "deleting")
                estimated += max(store.estimated_events() * is_scanning, part.events_scanned)
                parts.append(part)
    stages = {part.stage for part in parts}
    step: Step
    if erasure.stage in ("opening", "done"):
        step = "done" if erasure.stage == "done" else "topics"
    elif len(parts) < len(stores) or stages & {"stopping", "deleting"}:
        step = "postgres"
    else:
        step = "history" if "deleted" in stages else "topics"
    return Progress(tenant, step, sum(part.events_scanned for part in parts), estimated)


def unused_names(stores: Stores) -> set[str]:
    """Returns the names that were erased and have not been used since, as far as cells answer."""
    with stores[MAIN_CELL].session() as session:
        names = set(session.erasures.finished())
    for store in stores.values():
        with suppress(Unavailable), store.session() as session:
            names -= session.tenants.read(names).keys()
    return names
