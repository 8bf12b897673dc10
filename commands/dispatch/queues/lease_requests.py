"""The lease requests of workers that are waiting at this process for runs."""

import asyncio
from collections.abc import Collection, Iterator

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.lanes.lane_watcher import Subscription
from domain.times import Duration, Instant


class LeaseRequest:
    __slots__ = (
        "cell",
        "cells",
        "has_heard_from_a_cell",
        "held",
        "is_expired",
        "lease_for",
        "max_runs",
        "response",
        "subscription",
        "unpolled_cells",
        "wait_ends",
        "worker",
    )

    def __init__(
        self,
        subscription: Subscription,
        worker: str,
        max_runs: int,
        wait_ends: float,
        lease_for: Duration,
        cells: Collection[str],
    ) -> None:
        """`wait_ends` is on the process's clock. `cells` are those that may have runs for it."""
        self.subscription = subscription
        self.worker = worker
        self.max_runs = max_runs
        self.lease_for = lease_for
        self.wait_ends = wait_ends
        self.is_expired = False
        self.cells = cells
        # Even with no time to wait, it gets no empty answer before each cell has looked for runs.
        self.unpolled_cells = set(cells)
        self.has_heard_from_a_cell = False
        # The cell that is claiming for it or holds runs for it. There is one at a time.
        self.cell: str | None = None
        # By run id. They all start at one instant, since the request is answered only once.
        self.held: dict[str, Dispatch] = {}
        # The runs, and the time at which they were handed over.
        self.response: asyncio.Future[tuple[list[Dispatch], Instant]]
        self.response = asyncio.get_running_loop().create_future()

    @property
    def starts_at(self) -> Instant | None:
        return next((dispatch.starts_at for dispatch in self.held.values()), None)

    def expire(self) -> None:
        """Its time to wait is over."""
        self.is_expired = True
        self.end_if_over()

    def end_if_over(self) -> None:
        if self.is_expired and not self.unpolled_cells and self.cell is None:
            self.end_empty()

    def end_empty(self) -> None:
        if not self.response.done():
            self.response.set_result(([], 0))

    def fail(self, error: Exception) -> None:
        if not self.response.done():
            self.response.set_exception(error)


class LeaseRequests:
    def __init__(self) -> None:
        self._by_subscription: dict[Subscription, dict[LeaseRequest, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_subscription)

    def __iter__(self) -> Iterator[LeaseRequest]:
        return iter([request for each in self._by_subscription.values() for request in each])

    def add(self, request: LeaseRequest) -> None:
        self._by_subscription.setdefault(request.subscription, {})[request] = None

    def remove(self, request: LeaseRequest) -> None:
        requests = self._by_subscription[request.subscription]
        del requests[request]
        if not requests:
            del self._by_subscription[request.subscription]

    def subscriptions(self) -> list[Subscription]:
        return list(self._by_subscription)

    def waiting_for(self, subscription: Subscription, cell: str) -> list[LeaseRequest]:
        """Those that still want an answer from that cell, longest waiting first."""
        requests = self._by_subscription.get(subscription, ())
        return [each for each in requests if cell in each.cells and not each.response.done()]
