"""Readiness checks that a web process makes for `/readyz` on behalf of the other processes."""

import asyncio
from contextlib import suppress

from infra.node.pass_monitor import failing_passes
from infra.settings import Settings

_CONNECT_TIMEOUT_SECONDS = 2


class CellsProbe:
    """Checks that some cell's Postgres is available, on a relay's node with no write side."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def start(self) -> None:
        from infra.routing.store_threads import StoreThreads

        cells = self._settings.cells
        self._cells = [StoreThreads(self._settings, cell, 1) for cell in cells]

    async def ready(self) -> str | None:
        from infra.routing.store_threads import why_all_are_unavailable

        return await why_all_are_unavailable(self._cells)

    async def close(self) -> None:
        for cell in self._cells:
            cell.close()


class PassesProbe:
    """Checks that the scheduler's background passes succeed in at least one cell."""

    def __init__(self, settings: Settings) -> None:
        self._cells = settings.cells

    async def start(self) -> None:
        pass

    async def ready(self) -> str | None:
        failing = await asyncio.to_thread(failing_passes)
        if failing.keys() != self._cells.keys():
            return None
        names = ", ".join(sorted(set().union(*failing.values())))
        return f"the scheduler's passes keep failing ({names}); the node's log has the cause"

    async def close(self) -> None:
        pass


class KafkaProbe:
    """Checks that some Kafka broker accepts a TCP connection.

    It does no more, because a Kafka client in each web process would cost memory and a thread.
    """

    def __init__(self, settings: Settings) -> None:
        self._servers = settings.kafka_servers

    async def start(self) -> None:
        pass

    async def ready(self) -> str | None:
        listening = await asyncio.gather(*map(_listens, self._servers))
        return None if any(listening) else "Kafka cannot be reached"

    async def close(self) -> None:
        pass


async def _listens(server: str) -> bool:
    host, _, port = server.rpartition(":")
    with suppress(OSError, UnicodeError):
        async with asyncio.timeout(_CONNECT_TIMEOUT_SECONDS):
            _, writer = await asyncio.open_connection(host.strip("[]"), int(port))
        writer.close()
        return True
    return False
