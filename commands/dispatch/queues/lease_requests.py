"""The lease requests of workers that are waiting at this process for runs."""

import asyncio
from collections.abc import Collection, Iterator

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.lanes.lane_watcher import Subscription
from domain.times import Duration, Instant


class LeaseRequest:
    """A worker's long poll for runs. It gets one response, which may be empty."""

    __slots__ = (
        "cell",
        "cells",
        "has_reached_a_cell",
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
        """`wait_ends` is on the process's clock. `cells` names the cells that may have its runs."""
        self.subscription = subscription
        self.worker = worker
        self.max_runs = max_runs
        self.lease_for = lease_for
        self.wait_ends = wait_ends
        self.is_expired = False
        self.cells = cells
        # The request gets no empty response before each cell was polled, even if its wait is 0.
        self.unpolled_cells = set(cells)
        self.has_reached_a_cell = False
        # The one cell that has reserved the request, by claiming or holding runs for it.
        self.cell: str | None = None
        # The runs claimed for the request, by id. They go in one response, so they start together.
        self.held: dict[str, Dispatch] = {}
        # Resolves to the runs for the worker and the time at which they were dispatched.
        self.response: asyncio.Future[tuple[list[Dispatch], Instant]]
        self.response = asyncio.get_running_loop().create_future()

    @property
    def starts_at(self) -> Instant | None:
        """The time at which the held runs start, or None if the request holds none."""
        return next((dispatch.starts_at for dispatch in self.held.values()), None)

    def expire(self) -> None:
        """Notes that the worker's wait has run out, and ends the request if nothing is pending."""
        self.is_expired = True
        self.end_if_over()

    def end_if_over(self) -> None:
        """Responds with no runs if the wait has run out and no cell may still bring any."""
        if self.is_expired and not self.unpolled_cells and self.cell is None:
            self.end_empty()

    def end_empty(self) -> None:
        """Responds with no runs, unless the request already has its response."""
        if not self.response.done():
            self.response.set_result(([], 0))

    def fail(self, error: Exception) -> None:
        if not self.response.done():
            self.response.set_exception(error)


class LeaseRequests:
    """All lease requests that wait at this process, indexed by what they ask for."""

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
        """Returns the subscription's open requests that this cell may serve, oldest first."""
        requests = self._by_subscription.get(subscription, ())
        return [each for each in requests if cell in each.cells and not each.response.done()]
