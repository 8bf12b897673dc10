"""The parts of a node that one web process holds. Each is imported only if a role needs it."""

import asyncio
from typing import TYPE_CHECKING, Protocol

from infra.settings import Settings
from infra.web.probes import CellsProbe, KafkaProbe, PassesProbe

if TYPE_CHECKING:
    from infra.clickhouse.reads import Reads
    from infra.routing.write_side import WriteSide

WRITE_SIDE_ROLES = frozenset({"commands", "scheduler"})


class Part(Protocol):
    async def start(self) -> None:
        """Must succeed while the store is away, so that the node can say that it is not ready."""

    async def ready(self) -> str | None:
        """Why it cannot work now, or None."""

    async def close(self) -> None: ...


class Node:
    """A part is there whenever a route that names its role is served."""

    writes: "WriteSide"
    reads: "Reads"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._draining = False
        self._parts: list[Part] = []

    async def start(self) -> None:
        roles = self.settings.roles
        if roles & WRITE_SIDE_ROLES:
            from infra.routing.write_side import WriteSide

            self.writes = WriteSide(self.settings)
            self._parts += [self.writes, PassesProbe(self.settings)]
        elif self.settings.needs_postgres:
            self._parts.append(CellsProbe(self.settings))
        if self.settings.kafka_servers and roles & {"relay", "projector"}:
            self._parts.append(KafkaProbe(self.settings))
        if self.settings.needs_clickhouse:
            from infra.clickhouse.reads import Reads

            self.reads = Reads(self.settings)
            self._parts.append(self.reads)
        for part in self._parts:
            await part.start()

    async def why_not_ready(self, role: str | None = None) -> list[str]:
        """For all of its roles, or only to serve the routes of "commands", "queries" or "any"."""
        if self._draining:
            return ["the node is shutting down"]
        if role is None:
            reasons = await asyncio.gather(*(part.ready() for part in self._parts))
            return [reason for reason in reasons if reason]
        wanted = ("commands", "queries") if role == "any" else (role,)
        served = [each for each in wanted if each in self.settings.roles]
        if not served:
            return [f"the node does not have the role {' or '.join(wanted)}"]
        return await _why_none_is_ready(
            [self.writes if each == "commands" else self.reads for each in served]
        )

    def begin_drain(self) -> None:
        self._draining = True
        if self.settings.roles & WRITE_SIDE_ROLES:
            self.writes.begin_drain()

    async def close(self) -> None:
        for part in self._parts:
            await part.close()


async def _why_none_is_ready(parts: list[Part]) -> list[str]:
    """Returns as soon as one is ready, since another's store may hang."""
    asked = [asyncio.ensure_future(part.ready()) for part in parts]
    reasons = []
    try:
        for answer in asyncio.as_completed(asked):
            if not (reason := await answer):
                return []
            reasons.append(reason)
        return reasons
    finally:
        for each in asked:
            each.cancel()
