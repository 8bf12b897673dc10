"""A web process's connections to the cells, and which cell has a tenant."""

from infra.node.store_threads import StoreThreads
from infra.settings import MAIN_CELL, Settings

_FOR_COMMANDS = 5
_FOR_FILTERS = 2


class Cells:
    def __init__(self, settings: Settings) -> None:
        urls, lease = settings.cells.items(), settings.lease
        self.threads = {name: StoreThreads(url, lease, _FOR_COMMANDS) for name, url in urls}
        # A filtered action may take a minute, which no other command should wait for.
        self.filter_threads = {name: StoreThreads(url, lease, _FOR_FILTERS) for name, url in urls}

    async def name_for(self, tenant: str) -> str:
        return MAIN_CELL

    async def names_for(self, tenant: str | None) -> list[str]:
        return list(self.threads) if tenant is None else [await self.name_for(tenant)]

    def close(self) -> None:
        for threads in (*self.threads.values(), *self.filter_threads.values()):
            threads.close()
