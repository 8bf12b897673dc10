"""Chooses which of the waiting lease requests get the runs of which lanes, for one claim."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from commands.dispatch.claiming.claims import MAX_RUNS, Claimant, Demand
from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.lanes.names import unthrottled
from commands.dispatch.ports import Clock
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.ports import Head, Lane
from domain.run.attempting import ClaimOwner
from domain.times import SECOND, Duration, Instant

# A run that is this late has found no free worker at any process. It may then displace the runs
# that a request holds for later.
_OVERDUE: Duration = 50


class Matches(NamedTuple):
    """The lanes to claim from, and the lease request that each claimant stands for."""

    lease: int
    demands: dict[Lane, Demand]
    requests: dict[Claimant, LeaseRequest]
    # The lanes for which no request is available.
    unmatched: list[Lane]


class Matcher:
    """Matches the lanes of one cell with the lease requests that wait at this process."""

    def __init__(self, cell: str, clock: Clock, requests: LeaseRequests) -> None:
        self._cell = cell
        self._clock = clock
        self._requests = requests

    def match(
        self,
        heads: Mapping[Lane, Head],
        shared: Subscription | None,
        lease: int,
        now: Instant,
        *,
        ahead: bool,
    ) -> Matches:
        """Finds requests for each lane's due runs, or with `ahead` for its next runs.

        All lanes go to the requests of `shared`, if it is given, and else each to its own tenant's.
        """
        requests_for = self.for_later_runs if ahead else self.for_due_runs
        matches = Matches(lease, {}, {}, [])
        by_subscription: dict[Subscription, deque[Claimant]] = {}
        for lane, head in heads.items():
            subscription = shared or Subscription(*unthrottled(lane))
            if (claimants := by_subscription.get(subscription)) is None:
                claimants = by_subscription[subscription] = deque()
                total = 0
                for request in requests_for(subscription, head, now):
                    capacity = request.max_runs - (len(request.held) if ahead else 0)
                    claimant = Claimant(
                        ClaimOwner(request.worker, lease, request.lease_for), capacity
                    )
                    claimants.append(claimant)
                    matches.requests[claimant] = request
                    if (total := total + capacity) >= MAX_RUNS:
                        break
            if claimants:
                matches.demands[lane] = Demand(head, claimants, head.ready_at if ahead else 0)
            else:
                matches.unmatched.append(lane)
        return matches

    def for_due_runs(
        self, subscription: Subscription, head: Head, now: Instant
    ) -> list[LeaseRequest]:
        """Returns the free requests, which neither hold runs nor are part of a claim in progress.

        If there is none and the lane is overdue, it returns the request that holds the fewest runs
        for later, which that request will relinquish.
        """
        requests = self._requests.waiting_for(subscription, self._cell)
        free = [request for request in requests if request.cell is None]
        if free or now - head.ready_at < _OVERDUE:
            return free
        holding = [
            request
            for request in requests
            if request.cell == self._cell and (request.starts_at or 0) > now + _OVERDUE
        ]
        return sorted(holding, key=lambda request: len(request.held))[:1]

    def for_later_runs(
        self, subscription: Subscription, head: Head, now: Instant
    ) -> list[LeaseRequest]:
        """Returns the requests that can take runs which become due at the head's time.

        Those that already hold runs of that instant come first, and then the free ones that will
        wait long enough.
        """
        requests = self._requests.waiting_for(subscription, self._cell)
        due_on_our_clock = self._clock() + (head.ready_at - now) / SECOND
        partly_filled = [
            request
            for request in requests
            if request.cell == self._cell
            and request.starts_at == head.ready_at
            and len(request.held) < request.max_runs
        ]
        free = [r for r in requests if r.cell is None and r.wait_ends >= due_on_our_clock]
        return partly_filled + free
