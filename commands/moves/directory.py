"""Finds a tenant's cell for a request, and follows the tenant if it has moved."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from commands.moves import placements
from commands.moves.ports import AsyncMoveStore, MoveStore
from commands.ports import Elsewhere, PartlyDone
from domain.errors import Unavailable
from domain.names import MAIN_CELL

T = TypeVar("T")

# A request waits this long for a tenant that is between two cells, and tries again this often.
_WAIT_SECONDS, _RETRY_SECONDS = 10, 0.1


class TenantDirectory:
    """One process's cache of which cell has each tenant.

    An entry may be out of date. The old cell then raises Elsewhere inside the command's own
    transaction, and names the cell to ask.
    """

    def __init__(self, cells: Mapping[str, AsyncMoveStore]) -> None:
        self._cells = cells
        self._known: dict[str, str] = {}

    async def cell_of(self, tenant: str, *, place: bool = False) -> str:
        """Returns the tenant's cell. With `place`, a tenant that has none is given one first.

        Otherwise the main cell stands in for such a tenant, and answers that it has nothing.
        """
        if tenant not in self._known:
            error = await self.refresh([tenant])
            if error and tenant not in self._known:
                raise error
        if place and tenant not in self._known:
            cell = await self._choose_cell()
            self._known[tenant] = await self._cells[MAIN_CELL].call(placements.place, tenant, cell)
        return self.cached_cell_of(tenant)

    def cached_cell_of(self, tenant: str) -> str:
        """Returns the tenant's last known cell. Raises Unavailable if the settings lack it."""
        cell = self._known.get(tenant, MAIN_CELL)
        if cell not in self._cells:
            # By the next request, the tenant may have moved to a cell that this process reaches.
            del self._known[tenant]
            raise placements.unreachable_tenant_error(tenant, cell)
        return cell

    async def refresh(self, tenants: Collection[str]) -> Unavailable | None:
        """Looks the tenants up again.

        If the main cell is unavailable, it asks the other cells which of the tenants they have,
        and returns the main cell's error.
        """
        try:
            self._known.update(await self._cells[MAIN_CELL].call(placements.find, tenants))
        except Unavailable as error:
            for cell in self._cells.keys() - {MAIN_CELL}:
                with suppress(Unavailable):
                    found = await self._cells[cell].call(_residents, tenants)
                    self._known.update(dict.fromkeys(found, cell))
            return error
        return None

    async def version(self) -> tuple[int, int] | None:
        """Returns a value that changes whenever a tenant is placed or moved.

        Returns None while the main cell is unavailable.
        """
        try:
            return await self._cells[MAIN_CELL].call(placements.version)
        except Unavailable:
            return None

    async def require_every_cell(self) -> None:
        """Raises Unavailable if a cell that has tenants is missing from this process's settings."""
        await self._cells[MAIN_CELL].call(placements.require_every_cell, list(self._cells))

    async def follow(self, cell: str, tenant: str | None, ask: Callable[[str], Awaitable[T]]) -> T:
        """Calls `ask` with `cell`, and again with each cell that the tenant has gone on to."""
        deadline, pause = monotonic() + _WAIT_SECONDS, 0.0
        while True:
            try:
                return await ask(cell)
            except Elsewhere as error:
                if error.cell:
                    self._known[error.tenant] = error.cell
                    cell = self.cached_cell_of(error.tenant)
                if monotonic() > deadline:
                    raise
            except PartlyDone:
                raise
            except Unavailable:
                # An unavailable cell cannot say that the tenant has left it, so look that up.
                if tenant is None or len(self._cells) == 1 or monotonic() > deadline:
                    raise
                await self.refresh([tenant])
                if self._known.get(tenant, cell) == cell:
                    raise
                cell = self.cached_cell_of(tenant)
            await asyncio.sleep(pause)
            pause = _RETRY_SECONDS

    async def _choose_cell(self) -> str:
        """Returns the cell for a new tenant: round-robin, skipping cells that are unavailable."""
        names = list(self._cells)
        if len(names) > 1:
            for cell in await self._cells[MAIN_CELL].call(placements.cells_for_new_tenant, names):
                with suppress(Unavailable):
                    await self._cells[cell].call(lambda store: store.now())
                    return cell
        return MAIN_CELL


def _residents(store: MoveStore, tenants: Collection[str]) -> set[str]:
    """Returns those of the tenants that the cell has and has not shut."""
    with store.session() as session:
        return session.tenants.read(tenants).keys() - session.fence.elsewhere(tenants).keys()
