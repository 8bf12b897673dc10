"""Reads and writes the list of which cell has each tenant. `main` is the cell that keeps it."""

from collections.abc import Collection, Iterator

from commands.moves.ports import Move, MoveStore, Stores
from domain.errors import Unavailable

_PAGE = 5000


def find(main: MoveStore, tenants: Collection[str]) -> dict[str, str]:
    """Returns the cell of each of these tenants that has been placed."""
    with main.session() as session:
        return session.placements.find(tenants)


def list_all(main: MoveStore) -> Iterator[tuple[str, str]]:
    """Yields every tenant with its cell, in the order of the tenants' names."""
    after = ""
    while True:
        with main.session() as session:
            page = session.placements.page(after, _PAGE)
        if not page:
            return
        yield from page
        after = page[-1][0]


def version(main: MoveStore) -> tuple[int, int]:
    """Returns a value that changes whenever a tenant is placed or moved."""
    with main.session() as session:
        return session.placements.version()


def cells_for_new_tenant(main: MoveStore, cells: list[str]) -> list[str]:
    """Returns the cells in the order in which to try them. Each call starts one cell further on."""
    with main.session() as session:
        first = session.placements.next_number() % len(cells)
    return cells[first:] + cells[:first]


def place(main: MoveStore, tenant: str, cell: str) -> str:
    """Places the tenant in `cell` unless it is placed already. Returns its cell in either case."""
    with main.session() as session:
        return session.placements.add(tenant, cell)


def record_move(main: MoveStore, move: Move) -> None:
    """Places the tenant in the cell that it has moved to, unless a newer move has been recorded."""
    with main.session() as session:
        session.placements.record_move(move)


def require_every_cell(main: MoveStore, configured: Collection[str]) -> None:
    """Raises Unavailable if a cell that has tenants is missing from this process's settings.

    Work on all tenants calls it first, so that it does not skip some of them silently.
    """
    with main.session() as session:
        missing = session.placements.occupied_cells(excluded_cells=configured)
    if missing:
        raise _missing_cell_error(missing[0], "some tenants are")


def store_of(stores: Stores, cell: str, tenant: str) -> MoveStore:
    """Returns the store of the tenant's cell, or raises Unavailable if the settings lack it."""
    if cell not in stores:
        raise unreachable_tenant_error(tenant, cell)
    return stores[cell]


def unreachable_tenant_error(tenant: str, cell: str) -> Unavailable:
    """Returns the error for a tenant whose cell is missing from this process's settings."""
    return _missing_cell_error(cell, f"the tenant {tenant} is")


def _missing_cell_error(cell: str, who_is: str) -> Unavailable:
    return Unavailable(
        f"{who_is} in the cell {cell!r}, which the settings here lack:"
        f" add {cell}=URL to TICKWELL_CELLS"
    )
