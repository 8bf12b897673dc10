"""Takes workers' heartbeats and reports to the cell that has their runs."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Generic, TypeVar

from commands.ports import BeingErased, Store
from commands.transactions import chunks
from domain.errors import Unavailable
from infra.routing.cells import Cells
from infra.routing.shared_batches import batcher_on

T = TypeVar("T")
A = TypeVar("A", bound=str)

# A transaction costs as much as fifty reports in it, so reports gather for this long.
_GATHER_SECONDS = 0.05
# Checking a seemingly stale attempt token may cost a query, so one command checks only this many.
_RECHECKED_AT_ONCE = 100


class Reports(Generic[T, A]):
    """Sends items that each bear an attempt token to their cells, in batches that tenants share.

    An item counts as stale only if its tenant's cell says so while that cell has the tenant.
    """

    def __init__(
        self,
        cells: Cells,
        command: Callable[[Store, list[T]], list[A]],
        recheck: Callable[[Store, list[T]], list[A]],
        run_id_of: Callable[[T], str],
        stale: A,
    ) -> None:
        """`command` runs a shared batch. `recheck` runs one tenant's `stale` items again."""
        self._cells = cells
        self._recheck = recheck
        self._run_id_of = run_id_of
        self._stale = stale
        self._batchers = {
            cell: batcher_on(threads, command, _GATHER_SECONDS)
            for cell, threads in cells.threads.items()
        }

    async def submit(self, tenant: str | None, items: Sequence[T | None]) -> list[A]:
        """Returns an answer for each item. None stands for an attempt token that cannot be read.

        With no tenant, the items may belong to any tenant, and the cells are tried one by one.
        """
        answers = [self._stale] * len(items)
        unknown = {index: item for index, item in enumerate(items) if item is not None}
        outage = None
        for cell in (
            self._batchers if tenant is None else [await self._cells.directory.cell_of(tenant)]
        ):
            try:
                results = await self._batchers[cell].submit(tenant, list(unknown.values()))
            except Unavailable as error:
                outage = error
                continue
            for index, answer in zip(list(unknown), results, strict=True):
                if answer != self._stale:
                    answers[index] = answer
                    del unknown[index]
            if not unknown:
                return answers
        if outage and tenant is None:
            raise outage
        # A shared batch skips a tenant that is moving, so the rest are sent tenant by tenant.
        by_tenant = {tenant: unknown} if tenant else await self._by_tenant(unknown)
        for name, own in by_tenant.items():
            for indexes in chunks(list(own), _RECHECKED_AT_ONCE):
                recheck = partial(self._ask, items=[own[index] for index in indexes])
                try:
                    results = await self._cells.run(name, recheck)
                except BeingErased:
                    # These stay stale, which tells their workers to stop.
                    break
                for index, answer in zip(indexes, results, strict=True):
                    answers[index] = answer
        return answers

    def _ask(self, store: Store, items: list[T]) -> list[A]:
        return self._recheck(store, items)

    async def _by_tenant(self, items: dict[int, T]) -> dict[str, dict[int, T]]:
        """Groups the items by the tenants of their runs, leaving out runs that no cell knows."""
        ids = {self._run_id_of(item) for item in items.values()}
        tenants: dict[str, str] = {}
        for threads in self._cells.threads.values():
            tenants |= await threads.call(_tenants_of, ids)
        if len(tenants) < len(ids):
            await self._cells.directory.require_every_cell()
        by_tenant: dict[str, dict[int, T]] = {}
        for index, item in items.items():
            if name := tenants.get(self._run_id_of(item)):
                by_tenant.setdefault(name, {})[index] = item
        return by_tenant


def _tenants_of(store: Store, ids: Collection[str]) -> dict[str, str]:
    with store.session() as session:
        return {id: run.tenant for id, run in session.repository.runs(ids).items()}
