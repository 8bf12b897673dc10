"""Tells the relay which cells hold each tenant's events, as far as one cell knows."""

from infra.postgres.store import PostgresStore
from projections.batch import Home

# Until a move is decided, the new cell has only copies.
_UNDECIDED = ("copying", "frozen")


def residents(store: PostgresStore) -> list[str]:
    """Returns the names of the tenants that have a row in the cell."""
    with store.session() as session:
        return [name for (name,) in session.sql("SELECT name FROM tenants")]


def of_moved_tenants(store: PostgresStore, cell: str) -> dict[str, tuple[Home, ...]]:
    """Returns the homes of each tenant that has a move on record in the cell.

    They include the move's other cell, because that cell's relay may be unavailable.
    """
    with store.session() as session:
        moves = session.sql("SELECT tenant, number, stage, cell FROM moves")
    homes: dict[str, tuple[Home, ...]] = {}
    for tenant, number, stage, other in moves:
        gone = stage == "gone"
        here, there = Home(tenant, cell, 2 * number + gone, gone), Home(tenant, other, 2 * number)
        if stage in ("arriving", "erasing"):
            homes[tenant] = ()
        else:
            homes[tenant] = (here,) if stage in _UNDECIDED else (here, there)
    return homes
