"""A process's lease in one cell, and what the process knows of that cell's clock."""

from collections.abc import Collection, Mapping

from commands.dispatch.claiming.claims import LeaseLost
from commands.dispatch.ports import AsyncStore, Clock, Process
from commands.leases import take_lease
from commands.ports import Recall, Renewal, Store
from domain.times import SECOND, Instant


class ProcessLease:
    def __init__(self, store: AsyncStore, process: Process) -> None:
        self.id: int | None = None
        self._store = store
        self._process = process
        self._clock = process.clock
        self._seconds = process.lease_length / SECOND
        # Counted from when it was asked for, so that it ends here before it ends in Postgres.
        self._renewed_at = float("-inf")
        self._clock_offset = 0.0

    def is_live(self) -> bool:
        return self._clock() < self._renewed_at + self._seconds

    def live_id(self) -> int:
        if self.id is None or not self.is_live():
            raise LeaseLost
        return self.id

    def now(self) -> Instant:
        """Postgres's time, or a moment before it."""
        return int(self._clock() * SECOND + self._clock_offset)

    def seconds_left(self) -> float:
        return self._renewed_at + self._seconds - self._clock()

    def seconds_to_renewal(self) -> float:
        return self._renewed_at + self._seconds / 4 - self._clock()

    async def take(self) -> None:
        """Ends the former lease first, so that what was held under it is taken over at once."""
        await self.end()
        asked_at, process = self._clock(), self._process
        self.id = await self._store.call(take_lease, process.name, scheduler=process.is_scheduler)
        await self._renew(self.id, (), asked_at)

    async def renew(self, seen: Collection[int]) -> Renewal:
        """Also moves the lease's mark to the present, and deletes the `seen` recalls."""
        return await self._renew(self.live_id(), seen, self._renewed_at)

    async def recalls(self) -> Mapping[int, Recall]:
        return await self._store.call(_recalls, self.live_id())

    def give_up(self) -> None:
        """Treat the lease as run out from now on."""
        self._renewed_at = float("-inf")

    async def end(self) -> None:
        self.give_up()
        if self.id is not None:
            await self._store.call(_end, self.id)
            self.id = None

    async def _renew(self, id: int, seen: Collection[int], renewed_at: float) -> Renewal:
        asked_at, before = self._clock(), self._renewed_at
        renewal, answered_at = await self._store.call(_renew, id, seen, self._clock)
        was_given_up = self._renewed_at != before
        if renewal is None or was_given_up or self._clock() >= renewed_at + self._seconds:
            self.give_up()
            raise LeaseLost
        self._renewed_at = asked_at
        self._clock_offset = renewal.now - answered_at * SECOND
        return renewal


def _renew(
    store: Store, lease: int, seen: Collection[int], clock: Clock
) -> tuple[Renewal | None, float]:
    with store.session() as session:
        return session.leases.renew(lease, seen), clock()


def _recalls(store: Store, lease: int) -> Mapping[int, Recall]:
    with store.session() as session:
        return session.leases.recalls(lease)


def _end(store: Store, lease: int) -> None:
    with store.session() as session:
        session.leases.end(lease)
