"""Shares out something scarce, such as threads or bytes, so that no tenant can take it all."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from domain.errors import Unavailable

T = TypeVar("T")


class TooBusy(Unavailable):
    """The request got no turn, and may be sent again."""

    cause = "too-many-requests"


class _Waiter(NamedTuple):
    amount: int
    granted: "asyncio.Future[None]"


class Shares:
    """A request that does not fit waits. Tenants are served in turn, and each in its own order."""

    def __init__(
        self, what: str, total: int, per_tenant: int, max_waiting: int = 1000, patience: float = 15
    ) -> None:
        """`what` names the requests in an error. `max_waiting` is per tenant."""
        self._what, self._free, self._per_tenant = what, total, per_tenant
        self._max_waiting, self._patience = max_waiting, patience
        self._held: dict[str | None, int] = {}
        self._lines: dict[str | None, deque[_Waiter]] = {}

    async def acquire(self, tenant: str | None, amount: int = 1) -> None:
        line = self._lines.setdefault(tenant, deque())
        if len(line) >= self._max_waiting:
            raise self._refusal()
        waiter = _Waiter(amount, asyncio.get_running_loop().create_future())
        line.append(waiter)
        self._grant()
        if waiter.granted.done():
            return
        try:
            await asyncio.wait([waiter.granted], timeout=self._patience)
            if not waiter.granted.done():
                raise self._refusal()
        except BaseException:
            if waiter.granted.done():
                self.release(tenant, amount)
            else:
                line.remove(waiter)
                self._grant()
            raise

    def release(self, tenant: str | None, amount: int = 1) -> None:
        self._free += amount
        if held := self._held.pop(tenant) - amount:
            self._held[tenant] = held
        if tenant in self._lines:
            self._lines[tenant] = self._lines.pop(tenant)
        self._grant()

    async def run(self, tenant: str | None, start: Callable[[], "asyncio.Future[T]"]) -> T:
        """For work on a thread, which keeps its turn until it ends even if its caller has left."""
        await self.acquire(tenant)
        try:
            running = start()
        except BaseException:
            self.release(tenant)
            raise

        def finish(work: "asyncio.Future[T]") -> None:
            self.release(tenant)
            # If the caller has left, asyncio would log an error that nobody has retrieved.
            if not work.cancelled():
                work.exception()

        running.add_done_callback(finish)
        return await asyncio.shield(running)

    def _grant(self) -> None:
        turns = deque(self._lines)
        while turns:
            tenant = turns.popleft()
            line, held = self._lines[tenant], self._held.get(tenant, 0)
            if not line:
                del self._lines[tenant]
            elif held + line[0].amount <= self._per_tenant:
                if line[0].amount > self._free:
                    # Smaller requests must not overtake it for ever.
                    return
                amount, granted = line.popleft()
                self._free -= amount
                self._held[tenant] = held + amount
                granted.set_result(None)
                self._lines[tenant] = self._lines.pop(tenant)
                turns.append(tenant)

    def _refusal(self) -> TooBusy:
        return TooBusy(f"too many {self._what} are waiting; send fewer at once, and try again")
