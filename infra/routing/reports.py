"""Takes workers' heartbeats and reports to the cell that knows their tokens."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Generic, TypeVar

from commands.ports import Store
from commands.transactions import chunks
from domain.errors import Unavailable
from infra.routing.cells import Cells
from infra.routing.shared_batches import batcher_on

T = TypeVar("T")
A = TypeVar("A", bound=str)

# A transaction for a few reports costs as much as fifty more in it.
_GATHER_SECONDS = 0.05
# A token that the batch passed over may cost a query, so they go this many to a turn.
_STALE_PER_TURN = 100


class Reports(Generic[T, A]):
    """A token is stale only if its tenant's cell says so while it has the tenant."""

    def __init__(
        self,
        cells: Cells,
        command: Callable[[Store, list[T]], list[A]],
        recheck: Callable[[Store, list[T]], list[A]],
        run_id_of: Callable[[T], str],
        stale: A,
    ) -> None:
        """`command` takes a shared batch, and `recheck` one tenant's items that it found stale."""
        self._cells = cells
        self._recheck = recheck
        self._run_id_of = run_id_of
        self._stale = stale
        self._batchers = {
            cell: batcher_on(threads, command, _GATHER_SECONDS)
            for cell, threads in cells.threads.items()
        }

    async def submit(self, tenant: str | None, items: Sequence[T | None]) -> list[A]:
        """None stands for a token that cannot be read."""
        answers = [self._stale] * len(items)
        unknown = {index: item for index, item in enumerate(items) if item is not None}
        absence = None
        for cell in self._batchers if tenant is None else [await self._cells.name_for(tenant)]:
            try:
                said = await self._batchers[cell].submit(tenant, list(unknown.values()))
            except Unavailable as error:
                absence = error
                continue
            for index, answer in zip(list(unknown), said, strict=True):
                if answer != self._stale:
                    answers[index] = answer
                    del unknown[index]
            if not unknown:
                return answers
        if absence and tenant is None:
            raise absence
        # A batch of many tenants passes over one that is moving, so these are asked for by name.
        owned = {tenant: unknown} if tenant else await self._by_owner(unknown)
        for owner, own in owned.items():
            for indexes in chunks(list(own), _STALE_PER_TURN):
                recheck = partial(self._ask, items=[own[index] for index in indexes])
                said = await self._cells.call(owner, recheck)
                for index, answer in zip(indexes, said, strict=True):
                    answers[index] = answer
        return answers

    def _ask(self, store: Store, items: list[T]) -> list[A]:
        return self._recheck(store, items)

    async def _by_owner(self, items: dict[int, T]) -> dict[str, dict[int, T]]:
        ids = {self._run_id_of(item) for item in items.values()}
        owners: dict[str, str] = {}
        for threads in self._cells.threads.values():
            owners |= await threads.call(_owners, ids)
        if len(owners) < len(ids):
            await self._cells.require_all()
        owned: dict[str, dict[int, T]] = {}
        for index, item in items.items():
            if owner := owners.get(self._run_id_of(item)):
                owned.setdefault(owner, {})[index] = item
        return owned


def _owners(store: Store, ids: Collection[str]) -> dict[str, str]:
    with store.session() as session:
        return {id: run.tenant for id, run in session.repository.runs(ids).items()}
