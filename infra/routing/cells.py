"""A process's connections to the cells, and which cell has a tenant.

What it remembers of a tenant's cell may be out of date. That cell then refuses, inside the
command's own transaction, and says where to go.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from commands.fairness.shares import Shares
from commands.ports import Elsewhere, Store
from domain.errors import Unavailable
from infra.postgres import placements
from infra.postgres.store import PostgresStore
from infra.postgres.tenant_store import PartlyDone, TenantStore
from infra.routing.store_threads import StoreThreads
from infra.settings import MAIN_CELL, Settings

T = TypeVar("T")

_FOR_COMMANDS = 5
_FOR_FILTERS = 2
# Single commands leave one of their threads to batches of writes and reports.
_COMMANDS_AT_ONCE, _COMMANDS_PER_TENANT = _FOR_COMMANDS - 1, 2
# In seconds: how long a request waits for a tenant that is between two cells, and how it asks.
_PATIENCE, _RETRY = 10, 0.1


class Cells:
    def __init__(self, settings: Settings) -> None:
        names = settings.cells
        self.threads = {name: StoreThreads(settings, name, _FOR_COMMANDS) for name in names}
        # A filtered action may take a minute, which no other command should wait for.
        self.filter_threads = {name: StoreThreads(settings, name, _FOR_FILTERS) for name in names}
        self._command_turns = {
            name: Shares("commands", _COMMANDS_AT_ONCE, _COMMANDS_PER_TENANT) for name in names
        }
        self._filter_turns = {
            name: Shares("filtered actions and backfills", _FOR_FILTERS, 1) for name in names
        }
        self._known: dict[str, str] = {}

    async def name_for(self, tenant: str, *, place: bool = False) -> str:
        """A tenant that is not placed has nothing anywhere, which the main cell can say."""
        if tenant not in self._known:
            absence = await self.refresh([tenant])
            if absence and tenant not in self._known:
                raise absence
        if place and tenant not in self._known:
            cell = await self._choose()
            self._known[tenant] = await self.threads[MAIN_CELL].call(placements.place, tenant, cell)
        return self.last_known(tenant)

    def last_known(self, tenant: str) -> str:
        cell = self._known.get(tenant, MAIN_CELL)
        if cell not in self.threads:
            # It may be back in a cell of ours by the next request.
            del self._known[tenant]
            raise placements.lacks(cell, f"the tenant {tenant} is")
        return cell

    async def refresh(self, tenants: Collection[str]) -> Unavailable | None:
        """If the placements are away it gives why, and the other cells say whom they have."""
        try:
            self._known.update(await self.threads[MAIN_CELL].call(placements.find, tenants))
        except Unavailable as absence:
            for cell in self.threads.keys() - {MAIN_CELL}:
                with suppress(Unavailable):
                    found = await self.threads[cell].call(_residents, tenants)
                    self._known.update(dict.fromkeys(found, cell))
            return absence
        return None

    async def placements_version(self) -> tuple[int, int] | None:
        """It changes whenever a tenant is placed or moved. None while that cannot be known."""
        try:
            return await self.threads[MAIN_CELL].call(placements.version)
        except Unavailable:
            return None

    async def require_all(self) -> None:
        await self.threads[MAIN_CELL].call(placements.require_every_cell, list(self.threads))

    async def call(self, tenant: str, command: Callable[[Store], T]) -> T:
        return await self.call_from(await self.name_for(tenant), tenant, command)

    async def call_from(self, cell: str, tenant: str, command: Callable[[Store], T]) -> T:
        def ask(at: str) -> Awaitable[T]:
            start = partial(self.threads[at].call, _fenced, tenant, command)
            return self._command_turns[at].run(tenant, start)

        return await self.follow(cell, tenant, ask)

    async def count(self, tenant: str | None, command: Callable[[Store], int]) -> int:
        """A filtered action, for one tenant or in every cell."""

        def ask(at: str) -> Awaitable[int]:
            start = partial(self.filter_threads[at].call, _fenced, tenant, command)
            return self._filter_turns[at].run(tenant, start)

        if tenant is None:
            await self.require_all()
        count = 0
        for cell in self.threads if tenant is None else [await self.name_for(tenant)]:
            count += await self.follow(cell, tenant, ask)
        return count

    async def follow(self, cell: str, tenant: str | None, ask: Callable[[str], Awaitable[T]]) -> T:
        """Ask that cell, and then wherever the tenant has gone."""
        deadline, pause = monotonic() + _PATIENCE, 0.0
        while True:
            try:
                return await ask(cell)
            except Elsewhere as refusal:
                if refusal.cell:
                    self._known[refusal.tenant] = refusal.cell
                    cell = self.last_known(refusal.tenant)
                if monotonic() > deadline:
                    raise
            except PartlyDone:
                raise
            except Unavailable:
                # A cell that is away cannot say that the tenant has left it.
                if tenant is None or len(self.threads) == 1 or monotonic() > deadline:
                    raise
                await self.refresh([tenant])
                if self._known.get(tenant, cell) == cell:
                    raise
                cell = self.last_known(tenant)
            await asyncio.sleep(pause)
            pause = _RETRY

    def close(self) -> None:
        for threads in (*self.threads.values(), *self.filter_threads.values()):
            threads.close()

    async def _choose(self) -> str:
        """The cells take new tenants in turn, and one that is away misses its turn."""
        names = list(self.threads)
        if len(names) > 1:
            turn = await self.threads[MAIN_CELL].call(placements.next_turn) % len(names)
            for cell in names[turn:] + names[:turn]:
                with suppress(Unavailable):
                    await self.threads[cell].call(PostgresStore.now)
                    return cell
        return MAIN_CELL


def _fenced(store: PostgresStore, tenant: str | None, command: Callable[[Store], T]) -> T:
    return command(TenantStore(store, tenant))


def _residents(store: PostgresStore, tenants: Collection[str]) -> set[str]:
    with store.session() as session:
        return session.tenants.read(tenants).keys() - session.fence.elsewhere(tenants).keys()
