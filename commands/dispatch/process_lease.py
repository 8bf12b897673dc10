"""A process's lease in one cell, and the process's estimate of that cell's clock."""

from collections.abc import Callable, Collection, Mapping
from math import inf

from commands.dispatch.claiming.claims import LeaseLost
from commands.dispatch.ports import AsyncStore, Clock, Process
from commands.leases import take_lease
from commands.ports import Recall, Renewal, Store
from domain.times import SECOND, Instant


class ProcessLease:
    """The lease under which a process claims runs. Once it expires, others may take them over."""

    def __init__(self, store: AsyncStore, process: Process) -> None:
        self.id: int | None = None
        self._store = store
        self._process = process
        self._clock = process.clock
        self._seconds = process.lease_length / SECOND
        # Counted from when a renewal was sent, so that the lease expires here before in Postgres.
        self._expires_at = -inf
        self._clock_offset = 0.0

    def is_live(self) -> bool:
        return self._clock() < self._expires_at

    def live_id(self) -> int:
        """Returns the lease's id. Raises LeaseLost if the process has no live lease."""
        if self.id is None or not self.is_live():
            raise LeaseLost
        return self.id

    def now(self) -> Instant:
        """Returns an estimate of Postgres's time, which may be slightly behind it."""
        return int(self._clock() * SECOND + self._clock_offset)

    def seconds_left(self) -> float:
        return self._expires_at - self._clock()

    def seconds_to_renewal(self) -> float:
        """Returns the time until a quarter of the lease has passed, when it should be renewed."""
        return self.seconds_left() - self._seconds * 3 / 4

    async def take(self) -> None:
        """Takes a new lease. The former one is ended, so that its claims are taken over at once."""
        await self.end()
        deadline, process = self._clock() + self._seconds, self._process
        self.id = await self._store.call(take_lease, process.name, scheduler=process.is_scheduler)
        # The first renewal reads Postgres's clock, so the lease is not used before it.
        await self._renew(self.id, (), is_in_time=lambda: self._clock() < deadline)

    async def renew(self, seen_recalls: Collection[int]) -> Renewal:
        """Renews the lease, moves its dispatch watermark to the present and deletes those recalls.

        Raises LeaseLost if the lease expired before the reply arrived.
        """
        return await self._renew(self.live_id(), seen_recalls, is_in_time=self.is_live)

    async def recalls(self) -> Mapping[int, Recall]:
        """Returns the recalls that are addressed to this process, by their ids."""
        return await self._store.call(_recalls, self.live_id())

    def expire(self) -> None:
        """Makes this process treat the lease as expired. Postgres is not told."""
        self._expires_at = -inf

    async def end(self) -> None:
        """Ends the lease in Postgres too, so that others need not wait for it to expire."""
        self.expire()
        if self.id is not None:
            await self._store.call(_end, self.id)
            self.id = None

    async def _renew(
        self, id: int, seen_recalls: Collection[int], is_in_time: Callable[[], bool]
    ) -> Renewal:
        sent_at = self._clock()
        renewal, received_at = await self._store.call(_renew, id, seen_recalls, self._clock)
        if renewal is None or not is_in_time():
            self.expire()
            raise LeaseLost
        self._expires_at = sent_at + self._seconds
        self._clock_offset = renewal.now - received_at * SECOND
        return renewal


def _renew(
    store: Store, lease: int, seen_recalls: Collection[int], clock: Clock
) -> tuple[Renewal | None, float]:
    with store.session() as session:
        return session.leases.renew(lease, seen_recalls), clock()


def _recalls(store: Store, lease: int) -> Mapping[int, Recall]:
    with store.session() as session:
        return session.leases.recalls(lease)


def _end(store: Store, lease: int) -> None:
    with store.session() as session:
        session.leases.end(lease)
