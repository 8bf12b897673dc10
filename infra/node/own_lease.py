"""A process's lease in one cell, and what it knows of that cell's clock."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from time import monotonic

from commands.dispatch.claims import LeaseLost
from commands.leases import take_lease
from commands.ports import Recall, Release, Store
from domain.times import SECOND, Instant
from infra.node.store_threads import StoreThreads
from infra.settings import Settings


class OwnLease:
    def __init__(
        self, threads: StoreThreads, settings: Settings, on_lapse: Callable[[], None]
    ) -> None:
        self.name = settings.process_name
        self.id: int | None = None
        self._threads = threads
        self._seconds = settings.lease / SECOND
        self._scheduler = "scheduler" in settings.roles
        self._on_lapse = on_lapse
        # Counted from when it was asked for, so that it ends here before it ends in the database.
        self._renewed_at = float("-inf")
        self._clock_offset = 0.0
        self._watch: asyncio.TimerHandle | None = None

    def stands(self) -> bool:
        return monotonic() < self._renewed_at + self._seconds

    def now(self) -> Instant:
        """The database's time, or a moment before it."""
        return int(monotonic() * SECOND + self._clock_offset)

    def seconds_to_renewal(self) -> float:
        return self._renewed_at + self._seconds / 4 - monotonic()

    async def take(self) -> None:
        """Ends the former lease, so that what was held under it is taken over at once."""
        await self.end()
        asked_at = monotonic()
        self.id = await self._threads.call(take_lease, self.name, scheduler=self._scheduler)
        self._renewed_at = asked_at
        self._keep_watch()
        await self.release(())

    async def release(self, seen: Collection[int]) -> Release:
        asked_at = monotonic()
        release, answered_at = await self._threads.call(_release, self.standing_id(), seen)
        if release is None or not self.stands():
            raise LeaseLost
        self._renewed_at = asked_at
        self._clock_offset = release.now - answered_at * SECOND
        return release

    async def recalls(self) -> Mapping[int, Recall]:
        return await self._threads.call(_recalls, self.standing_id())

    def standing_id(self) -> int:
        if self.id is None or not self.stands():
            raise LeaseLost
        return self.id

    def lapse(self) -> None:
        self._renewed_at = float("-inf")
        if self._watch:
            self._watch.cancel()
            self._watch = None
            self._on_lapse()

    async def end(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._watch, self._renewed_at = None, float("-inf")
        if self.id is not None:
            await self._threads.call(_end, self.id)
            self.id = None

    def _keep_watch(self) -> None:
        """The loop may be stuck on a silent connection when the lease runs out."""
        left = self._renewed_at + self._seconds - monotonic()
        self._watch = asyncio.get_running_loop().call_later(max(left, 0.001), self._check)

    def _check(self) -> None:
        if self.stands():
            self._keep_watch()
        else:
            self.lapse()


def _release(store: Store, lease: int, seen: Collection[int]) -> tuple[Release | None, float]:
    with store.session() as session:
        return session.leases.release(lease, seen), monotonic()


def _recalls(store: Store, lease: int) -> Mapping[int, Recall]:
    with store.session() as session:
        return session.leases.recalls(lease)


def _end(store: Store, lease: int) -> None:
    with store.session() as session:
        session.leases.end(lease)
