"""Runs a command on a thread of its tenant's cell."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from commands.erasure.ports import Stores
from commands.fairness.shares import Shares
from commands.moves.directory import TenantDirectory
from commands.ports import Store
from domain.names import MAIN_CELL
from infra.postgres.store import PostgresStore, open_stores
from infra.postgres.tenant_store import TenantStore
from infra.routing.store_threads import StoreThreads
from infra.settings import Settings

T = TypeVar("T")

_COMMAND_THREADS = 5
_FILTER_THREADS = 2
# Single commands leave one of the command threads free for batches of writes and reports.
_COMMANDS_AT_ONCE, _COMMANDS_PER_TENANT = _COMMAND_THREADS - 1, 2


class Cells:
    """One process's threads and connections for every cell, shared fairly among tenants."""

    def __init__(self, settings: Settings) -> None:
        self._settings, names = settings, settings.cells
        self.threads = {name: StoreThreads(settings, name, _COMMAND_THREADS) for name in names}
        # A filtered action may take a minute, which no other command should wait for.
        self.filter_threads = {
            name: StoreThreads(settings, name, _FILTER_THREADS) for name in names
        }
        self.directory = TenantDirectory(self.threads)
        self._command_shares = {
            name: Shares("commands", _COMMANDS_AT_ONCE, _COMMANDS_PER_TENANT) for name in names
        }
        self._filter_shares = {
            name: Shares("filtered actions and backfills", _FILTER_THREADS, 1) for name in names
        }

    async def run(self, tenant: str, command: Callable[[Store], T]) -> T:
        """Runs the command in the tenant's cell, following the tenant if it has moved."""
        return await self.run_from(await self.directory.cell_of(tenant), tenant, command)

    async def run_from(self, cell: str, tenant: str, command: Callable[[Store], T]) -> T:
        """Runs the command in `cell`, or in the cell that the tenant has moved to from there."""

        def ask(at: str) -> Awaitable[T]:
            start = partial(self.threads[at].call, _fenced, tenant, command)
            return self._command_shares[at].run(tenant, start)

        return await self.directory.follow(cell, tenant, ask)

    async def run_filtered(self, tenant: str | None, command: Callable[[Store], int]) -> int:
        """Runs a filtered action or a backfill, and returns how many jobs or runs it affected.

        With no tenant, it runs in every cell and adds up the counts.
        """

        def ask(at: str) -> Awaitable[int]:
            start = partial(self.filter_threads[at].call, _fenced, tenant, command)
            return self._filter_shares[at].run(tenant, start)

        if tenant is None:
            await self.directory.require_every_cell()
        count = 0
        for cell in self.threads if tenant is None else [await self.directory.cell_of(tenant)]:
            count += await self.directory.follow(cell, tenant, ask)
        return count

    async def run_on_all(self, command: Callable[[Stores], T]) -> T:
        """Runs one of the operator's commands that needs every cell at once."""

        def run(_: PostgresStore) -> T:
            with open_stores(self._settings) as stores:
                return command(stores)

        return await self.filter_threads[MAIN_CELL].call(run)

    def close(self) -> None:
        for threads in (*self.threads.values(), *self.filter_threads.values()):
            threads.close()


def _fenced(store: PostgresStore, tenant: str | None, command: Callable[[Store], T]) -> T:
    """Runs the command on a store that raises Elsewhere if the cell does not have the tenant."""
    return command(TenantStore(store, tenant))
