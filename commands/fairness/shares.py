"""Shares out something scarce, such as threads or bytes, so that no tenant can take it all."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from commands.fairness.fair_queue import FairQueue
from domain.errors import Unavailable

T = TypeVar("T")


class TooBusy(Unavailable):
    """A request was refused before any of its work was done, so it may be sent again."""

    cause = "too-many-requests"


class _Waiter(NamedTuple):
    amount: int
    granted: "asyncio.Future[None]"


class Shares:
    """A weighted semaphore with a limit for each tenant. Waiting tenants are served round-robin."""

    def __init__(
        self, what: str, total: int, per_tenant: int, max_waiting: int = 1000, max_wait: float = 15
    ) -> None:
        """`what` names the requests in error messages, in the plural.

        Each tenant may have `max_waiting` requests waiting, each for up to `max_wait` seconds.
        """
        self._what, self._free, self._per_tenant = what, total, per_tenant
        self._max_waiting, self._max_wait = max_waiting, max_wait
        self._held: dict[str | None, int] = {}
        self._waiting: FairQueue[str | None, _Waiter] = FairQueue()

    async def acquire(self, tenant: str | None, amount: int = 1) -> None:
        """Waits until the tenant can have `amount`. Raises TooBusy if it cannot wait that long."""
        if self._waiting.count(tenant) >= self._max_waiting:
            raise self._too_busy()
        waiter = _Waiter(amount, asyncio.get_running_loop().create_future())
        self._waiting.put(tenant, waiter)
        self._grant()
        if waiter.granted.done():
            return
        try:
            await asyncio.wait([waiter.granted], timeout=self._max_wait)
            if not waiter.granted.done():
                raise self._too_busy()
        except BaseException:
            if waiter.granted.done():
                self.release(tenant, amount)
            else:
                self._waiting.remove(tenant, waiter)
                self._grant()
            raise

    def release(self, tenant: str | None, amount: int = 1) -> None:
        """Frees what the tenant acquired. Other waiting tenants get it before this one does."""
        self._free += amount
        if held := self._held.pop(tenant) - amount:
            self._held[tenant] = held
        self._waiting.send_to_back(tenant)
        self._grant()

    async def run(self, tenant: str | None, start: Callable[[], "asyncio.Future[T]"]) -> T:
        """Acquires one unit, calls `start`, and returns the result of the future that it gives.

        The unit is held until that future is done, even if the caller is cancelled, because work
        on a thread cannot be interrupted.
        """
        await self.acquire(tenant)
        try:
            running = start()
        except BaseException:
            self.release(tenant)
            raise

        def finish(work: "asyncio.Future[T]") -> None:
            self.release(tenant)
            # If the caller was cancelled, asyncio would log an error that nobody has retrieved.
            if not work.cancelled():
                work.exception()

        running.add_done_callback(finish)
        return await asyncio.shield(running)

    def _grant(self) -> None:
        for tenant, waiter in self._waiting.candidates():
            held = self._held.get(tenant, 0) + waiter.amount
            if held <= self._per_tenant:
                if waiter.amount > self._free:
                    # Nobody overtakes this request, or smaller ones could starve it.
                    return
                self._waiting.accept(tenant, waiter)
                self._free -= waiter.amount
                self._held[tenant] = held
                waiter.granted.set_result(None)

    def _too_busy(self) -> TooBusy:
        return TooBusy(f"too many {self._what} are waiting; send fewer at once, and try again")
