"""The lease requests that wait at this process."""

import asyncio
from collections.abc import Collection
from time import monotonic

from commands.dispatch.dispatch import Dispatch
from domain.times import SECOND, Duration, Instant

# A queue, and the tenant that its workers serve, or None for all.
Lane = tuple[str, str | None]


class Waiter:
    def __init__(
        self,
        lane: Lane,
        worker: str,
        max_runs: int,
        wait: Duration,
        lease_for: Duration,
        cells: Collection[str],
    ) -> None:
        self.lane = lane
        self.worker = worker
        self.max_runs = max_runs
        self.lease_for = lease_for
        self.until = monotonic() + wait / SECOND
        # Even with no time to wait, it is not sent away before each cell has had a look.
        self.cells = frozenset(cells)
        self.yet_to_look = set(cells)
        self.heard_from_a_cell = False
        # The cell that is claiming for it or holds runs for it. There is one at a time.
        self.cell: str | None = None
        self.held: dict[str, Dispatch] = {}
        self.answer: asyncio.Future[tuple[list[Dispatch], Instant]]
        self.answer = asyncio.get_running_loop().create_future()

    @property
    def starts_at(self) -> Instant | None:
        """What it holds is for one instant."""
        return next((dispatch.starts_at for dispatch in self.held.values()), None)

    def turn_to(self, cell: str) -> None:
        """Its tenant has appeared in that cell, or has moved there."""
        if cell not in self.cells:
            self.cells = frozenset([cell])
            self.yet_to_look = {cell}

    def end_empty(self) -> None:
        if not self.answer.done():
            self.answer.set_result(([], 0))


class Waiters:
    def __init__(self) -> None:
        self._by_lane: dict[Lane, dict[Waiter, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_lane)

    def add(self, waiter: Waiter) -> None:
        self._by_lane.setdefault(waiter.lane, {})[waiter] = None

    def remove(self, waiter: Waiter) -> None:
        del self._by_lane[waiter.lane][waiter]
        if not self._by_lane[waiter.lane]:
            del self._by_lane[waiter.lane]

    def lanes(self) -> list[Lane]:
        return list(self._by_lane)

    def of_tenants(self) -> list[tuple[str, Waiter]]:
        """All but those that serve every tenant."""
        return [(tenant, w) for (_, tenant), ws in self._by_lane.items() if tenant for w in ws]

    def in_lane(self, lane: Lane, cell: str) -> list[Waiter]:
        """Those that still want an answer from that cell, longest waiting first."""
        waiters = self._by_lane.get(lane, ())
        return [waiter for waiter in waiters if cell in waiter.cells and not waiter.answer.done()]
