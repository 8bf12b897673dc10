"""What a web process uses to serve its routes: the write side, the read side and the probes."""

import asyncio
from typing import TYPE_CHECKING, Protocol

from infra.settings import Settings
from infra.web.probes import CellsProbe, KafkaProbe, PassesProbe

if TYPE_CHECKING:
    from infra.clickhouse.reads import Reads
    from infra.routing.write_side import WriteSide

WRITE_SIDE_ROLES = frozenset({"commands", "scheduler"})


class Backend(Protocol):
    """Something that a web process starts and closes, and that `/readyz` depends on."""

    async def start(self) -> None:
        """Must succeed even if the store is unavailable, so that `/readyz` can report that."""

    async def ready(self) -> str | None:
        """Returns the reason why the backend cannot work now, or None if it is ready."""

    async def close(self) -> None: ...


class Backends:
    """The backends of one web process. Each is imported and started only if a role needs it.

    A route is served only on a node with its role, so a handler always finds the one that it uses.
    """

    writes: "WriteSide"
    reads: "Reads"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._draining = False
        self._all: list[Backend] = []

    async def start(self) -> None:
        roles = self.settings.roles
        if roles & WRITE_SIDE_ROLES:
            from infra.routing.write_side import WriteSide

            self.writes = WriteSide(self.settings)
            self._all += [self.writes, PassesProbe(self.settings)]
        elif self.settings.needs_postgres:
            self._all.append(CellsProbe(self.settings))
        if self.settings.kafka_servers and roles & {"relay", "projector"}:
            self._all.append(KafkaProbe(self.settings))
        if self.settings.needs_clickhouse:
            from infra.clickhouse.reads import Reads

            self.reads = Reads(self.settings)
            self._all.append(self.reads)
        for backend in self._all:
            await backend.start()

    async def why_not_ready(self, role: str | None = None) -> list[str]:
        """Returns the reasons why the node is not ready, or an empty list if it is.

        With `role`, only the routes of "commands", of "queries" or of "any" of the two count.
        """
        if self._draining:
            return ["the node is shutting down"]
        if role is None:
            reasons = await asyncio.gather(*(backend.ready() for backend in self._all))
            return [reason for reason in reasons if reason]
        wanted = ("commands", "queries") if role == "any" else (role,)
        served = [each for each in wanted if each in self.settings.roles]
        if not served:
            return [f"the node does not have the role {' or '.join(wanted)}"]
        return await _why_none_is_ready(
            [self.writes if each == "commands" else self.reads for each in served]
        )

    def begin_drain(self) -> None:
        """Makes `/readyz` fail and ends the waits of lease requests, ahead of a shutdown."""
        self._draining = True
        if self.settings.roles & WRITE_SIDE_ROLES:
            self.writes.begin_drain()

    async def close(self) -> None:
        for backend in self._all:
            await backend.close()


async def _why_none_is_ready(backends: list[Backend]) -> list[str]:
    """Returns every backend's reason for not being ready, or an empty list if any one is ready.

    It does not wait for the others once one is ready, because their stores may hang.
    """
    checks = [asyncio.ensure_future(backend.ready()) for backend in backends]
    reasons = []
    try:
        for check in asyncio.as_completed(checks):
            if not (reason := await check):
                return []
            reasons.append(reason)
        return reasons
    finally:
        for each in checks:
            each.cancel()
