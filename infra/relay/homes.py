"""Tells the read side which cells hold each tenant, so that `fresh` waits for no others."""

from infra.postgres import homes
from infra.postgres.store import PostgresStore
from projections.batch import Batch, Home


class HomeAnnouncer:
    def __init__(self, store: PostgresStore, cell: str) -> None:
        self._store, self._cell = store, cell
        self._told: dict[str, tuple[Home, ...]] = {}
        self._knows_residents = False

    def news(self, batch: Batch) -> list[Home]:
        """Call it after taking the time for a mark, so that the mark passes no untold move."""
        tenants = {run.tenant for run in batch.runs} | {job.tenant for job in batch.jobs}
        if not self._knows_residents:
            tenants.update(homes.residents(self._store))
            self._knows_residents = True
        found: dict[str, tuple[Home, ...]] = {
            tenant: (Home(tenant, self._cell),) for tenant in tenants if tenant not in self._told
        }
        found |= homes.of_moved_tenants(self._store, self._cell)
        changed = {name: each for name, each in found.items() if self._told.get(name) != each}
        self._told |= changed
        return [home for each in changed.values() for home in each]

    def restart(self) -> None:
        """What was told may have been lost."""
        self._told, self._knows_residents = {}, False
