"""Tells the read side which cells hold each tenant, so that `fresh=true` waits only for those."""

from infra.postgres.moves import homes
from infra.postgres.store import PostgresStore
from projections.batch import Batch, Home


class HomeAnnouncer:
    """Remembers which homes one relay has announced, so that it sends only the changes."""

    def __init__(self, store: PostgresStore, cell: str) -> None:
        self._store, self._cell = store, cell
        self._announced: dict[str, tuple[Home, ...]] = {}
        self._knows_residents = False

    def unannounced(self, batch: Batch) -> list[Home]:
        """Returns the homes that are new or have changed, and counts them as announced.

        Call it after taking a checkpoint's time, so that every earlier move is announced with that
        checkpoint.
        """
        tenants = {run.tenant for run in batch.runs} | {job.tenant for job in batch.jobs}
        tenants.update(calendar.tenant for calendar in batch.calendars)
        if not self._knows_residents:
            tenants.update(homes.residents(self._store))
            self._knows_residents = True
        found: dict[str, tuple[Home, ...]] = {
            tenant: (Home(tenant, self._cell),)
            for tenant in tenants
            if tenant not in self._announced
        }
        found |= homes.of_moved_tenants(self._store, self._cell)
        changed = {name: each for name, each in found.items() if self._announced.get(name) != each}
        self._announced |= changed
        return [home for each in changed.values() for home in each]

    def restart(self) -> None:
        """Forgets what was announced, since it may have been lost on the way."""
        self._announced, self._knows_residents = {}, False
