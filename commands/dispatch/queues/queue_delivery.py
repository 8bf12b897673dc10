"""Claims one cell's queue runs for the lease requests that wait at this process.

One claim serves many requests: those of all single tenants together, or those of one queue's
workers for all tenants.
"""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from commands.dispatch.claim_loop import POLL
from commands.dispatch.claiming.claims import MAX_RUNS, Claimant, Claimed, ClaimRequest, Demand
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.held_claims import HeldClaims
from commands.dispatch.lanes.horizon import Horizon
from commands.dispatch.lanes.lane_watcher import LaneWatcher, Subscription
from commands.dispatch.lanes.names import unthrottled
from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import Cell, Process
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.dispatch.recorder import OutcomeRecorder
from commands.ports import Head, Lane
from domain.errors import Unavailable
from domain.run.attempting import DISPATCH_SLACK, ClaimOwner
from domain.times import SECOND, Duration, Instant

# Short, since a request that holds runs for later cannot take sooner ones without giving them back.
AHEAD: Duration = 2 * SECOND
# A lane whose next run is nearer than this is left until it is due. If its runs come thick and
# fast, one claim then takes many, where a claim ahead takes those of a single instant.
_TOO_NEAR: Duration = 40
# A run this late has had its chance with free workers elsewhere, and displaces runs held for later.
_OVERDUE: Duration = 50
# Runs this near are claimed with no pause between claims.
_URGENT: Duration = 6 * SECOND
# Seconds between claims ahead, unless more lanes wait than one claim can serve.
_GATHER = 0.1
# Seconds: the longest gap between the dispatches of one herd, and the longest herd.
_GAP_IN_A_HERD, _LONGEST_HERD = 0.3, 5


class _Pool(NamedTuple):
    """Lanes that are claimed together."""

    lanes: ReadyLanes
    # The subscription of the workers for all tenants that share them. None if each has its own.
    shared: Subscription | None


class QueueDelivery:
    min_dispatch_gap = 0.025

    def __init__(self, cell: Cell, process: Process, requests: LeaseRequests) -> None:
        self._cell = cell.name
        self._clock = process.clock
        self._metrics = process.metrics
        self._requests = requests
        self.held = HeldClaims(cell, process, self, OutcomeRecorder(cell, process, lambda: False))
        self._watcher = LaneWatcher(cell.claims, self._clock, requests.subscriptions, queues=True)
        self._horizon = Horizon(cell.claims, self._clock, AHEAD)
        # The request that each held run is for.
        self._holders: dict[str, LeaseRequest] = {}
        self._not_looked_for: set[LeaseRequest] = set()
        self._claim_ahead_at = self._gather_due_until = float("-inf")
        self._herd_began = self._herd_last_seen = float("-inf")

    def admit(self, request: LeaseRequest) -> bool:
        """Begin to look for a request's runs. True if that should not wait for the next poll."""
        is_first = not self._not_looked_for and self._clock() >= self._gather_due_until
        self._not_looked_for.add(request)
        is_new = self._watcher.watch(request.subscription)
        if request.is_expired or (is_new and is_first):
            return True
        return self._clock() >= self._gather_due_until and self._watcher.has_due(
            request.subscription, self.held.lease.now()
        )

    def dismiss(self, request: LeaseRequest) -> None:
        """Forget a request that is over, and give back what is still held for it."""
        self._not_looked_for.discard(request)
        if request.cell == self._cell and request.held:
            self.held.relinquish(list(request.held.values()))

    def wants_runs(self) -> bool:
        return bool(self._requests)

    def has_attempts_out(self) -> bool:
        """A worker learns of a cancel from its own heartbeat."""
        return False

    def is_serving_a_herd(self) -> bool:
        """A backlog that lasts is not a herd, or its reports would be deferred for ever."""
        return self._clock() < min(
            self._herd_last_seen + _GAP_IN_A_HERD, self._herd_began + _LONGEST_HERD
        )

    async def claim_round(self) -> bool:
        arrivals = list(self._not_looked_for)
        now = await self._watcher.look()
        pools = [_Pool(self._watcher.of_single_tenants, None)]
        for name, lanes in self._watcher.of_all_tenants.items():
            pools.append(_Pool(lanes, Subscription(name, None)))
        more = [await self._claim_due(pool, now) for pool in pools]
        for request in arrivals:
            if not self._watcher.has_due(request.subscription, now):
                request.has_heard_from_a_cell = True
                self._mark_looked_for(request)
        if (clock := self._clock()) >= self._claim_ahead_at:
            left = [await self._claim_ahead(pool, now) for pool in pools]
            if not any(left):
                self._claim_ahead_at = clock + _GATHER
            more += [time < now + _URGENT for time in left if time]
        return any(more)

    def on_claim_error(self, error: Exception) -> None:
        self._watcher.start_over()
        if isinstance(error, Unavailable):
            for request in list(self._not_looked_for):
                if request.unpolled_cells == {self._cell} and not request.has_heard_from_a_cell:
                    request.fail(error)
                self._mark_looked_for(request)

    def deliver(self, dispatches: list[Dispatch], now: Instant) -> None:
        answers: dict[LeaseRequest, list[Dispatch]] = {}
        unwanted = []
        for dispatch in dispatches:
            request = self._holders.get(dispatch.run_id)
            if (
                request
                and not request.response.done()
                and now - dispatch.starts_at <= DISPATCH_SLACK
            ):
                del self._holders[dispatch.run_id], request.held[dispatch.run_id]
                answers.setdefault(request, []).append(dispatch)
                if dispatch.permit:
                    self.held.permits.note(dispatch, self.held.lease.now())
            else:
                unwanted.append(dispatch)
        # Each answer is written in the next turn of the event loop, before any new request is read.
        for request, given in answers.items():
            request.response.set_result((given, now))
        self.held.relinquish(unwanted)
        if len(dispatches) > MAX_RUNS // 2:
            clock = self._clock()
            if clock >= self._herd_last_seen + _GAP_IN_A_HERD:
                self._herd_began = clock
            self._herd_last_seen = clock
        lateness = [now - dispatch.ready_at for given in answers.values() for dispatch in given]
        self._metrics.observe_lateness("queue", lateness)

    def drop(self, dispatch: Dispatch) -> None:
        request = self._holders.get(dispatch.run_id)
        if request and request.held[dispatch.run_id] is dispatch:
            del self._holders[dispatch.run_id], request.held[dispatch.run_id]
            if not request.held and not request.response.done():
                self._unreserve(request)
                self._watcher.watch(request.subscription)

    def cancel(self, token: str) -> None:
        """A worker learns of it from its own heartbeat."""

    def abort(self) -> None:
        """What workers have is under their own leases."""

    async def _claim_due(self, pool: _Pool, now: Instant) -> bool:
        """True if more is due that a request could take."""
        lanes, shared = pool
        if shared and not self._for_due(shared, Head(0, 0), now):
            return False
        heads = await lanes.take_due(now)
        claimants, unwanted = self._match(pool, heads, partial(self._for_due, now=now))
        for lane in unwanted:
            if shared or self._requests.waiting_for(Subscription(*unthrottled(lane)), self._cell):
                lanes.rest(lane)
            else:
                self._watcher.park(lane, heads[lane])
        if claimants.demands:
            await self._claim(lanes, claimants, ahead=False)
            # A worker that was given all it could take gets more as soon as it asks.
            has_backlog = any(not claimant.capacity for claimant in claimants.requests)
            self._gather_due_until = 0 if has_backlog else self._clock() + POLL
        return lanes.has_due(now)

    async def _claim_ahead(self, pool: _Pool, now: Instant) -> Instant | None:
        """Returns the time of the first runs that are left for a further claim."""
        lanes, shared = pool
        horizon = await self._horizon.at(now, lanes)
        if (first := lanes.next_ahead(horizon)) is None:
            return None
        if shared and first > now + _TOO_NEAR:
            # Requests that share lanes are filled with the runs of one instant at a time.
            horizon = first
            if not self._for_later(shared, Head(first, first), now):
                return None
        elif shared:
            horizon = now + _TOO_NEAR
        heads = await lanes.take_ahead(now + _TOO_NEAR, horizon)
        claimants, unwanted = self._match(
            pool, heads, partial(self._for_later, now=now), ahead=True
        )
        for lane in unwanted if shared else ():
            lanes.requeue(lane)
        if claimants.demands:
            await self._claim(lanes, claimants, ahead=True)
        # Lanes that came into line meanwhile wait for the next claim, or claims would never pause.
        return lanes.next_ahead(horizon) if lanes.is_ahead_cut_short else None

    def _for_due(self, subscription: Subscription, head: Head, now: Instant) -> list[LeaseRequest]:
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

    def _for_later(
        self, subscription: Subscription, head: Head, now: Instant
    ) -> list[LeaseRequest]:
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

    def _match(
        self,
        pool: _Pool,
        heads: Mapping[Lane, Head],
        requests_for: Callable[[Subscription, Head], list[LeaseRequest]],
        *,
        ahead: bool = False,
    ) -> tuple["_Claimants", list[Lane]]:
        """Find requests for each lane. Also returns the lanes that have none."""
        lease = self.held.lease.live_id()
        claimants, unwanted = _Claimants(lease, {}, {}), []
        lines: dict[Subscription, deque[Claimant]] = {}
        for lane, head in heads.items():
            subscription = pool.shared or Subscription(*unthrottled(lane))
            if (line := lines.get(subscription)) is None:
                line = lines[subscription] = deque()
                total = 0
                for request in requests_for(subscription, head):
                    room = request.max_runs - (len(request.held) if ahead else 0)
                    line.append(
                        claimant := Claimant(ClaimOwner(request.worker, lease, request.lease_for), room)
                    )
                    claimants.requests[claimant] = request
                    if (total := total + room) >= MAX_RUNS:
                        break
            if line:
                claimants.demands[lane] = Demand(head, line, head.ready_at if ahead else 0)
            else:
                unwanted.append(lane)
        return claimants, unwanted

    async def _claim(self, lanes: ReadyLanes, claimants: "_Claimants", *, ahead: bool) -> None:
        limit = min(sum(claimant.capacity for claimant in claimants.requests), MAX_RUNS)
        for request in claimants.requests.values():
            request.cell = self._cell
        try:
            claimed = await self.held.claim(ClaimRequest(claimants.lease, claimants.demands, limit))
            self._assign(claimed, claimants.requests, displace=not ahead)
        finally:
            for request in claimants.requests.values():
                if not request.held and request.cell == self._cell:
                    self._unreserve(request)
        lanes.finish(claimants.demands, claimed, ahead=ahead)

    def _assign(
        self, claimed: Claimed, requests: Mapping[Claimant, LeaseRequest], *, displace: bool
    ) -> None:
        given: dict[LeaseRequest, list[Dispatch]] = {}
        for claimant, dispatch in claimed.dispatches:
            given.setdefault(requests[claimant], []).append(dispatch)
        for request, dispatches in given.items():
            if request.response.done() or request.cell not in (None, self._cell):
                self.held.relinquish(dispatches)
                continue
            displaced = list(request.held.values()) if displace else []
            request.cell = self._cell
            for dispatch in dispatches:
                request.held[dispatch.run_id] = dispatch
                self._holders[dispatch.run_id] = request
            self.held.relinquish(displaced)

    def _unreserve(self, request: LeaseRequest) -> None:
        request.cell = None
        request.end_if_over()

    def _mark_looked_for(self, request: LeaseRequest) -> None:
        self._not_looked_for.discard(request)
        request.unpolled_cells.discard(self._cell)
        request.end_if_over()


class _Claimants(NamedTuple):
    lease: int
    demands: dict[Lane, Demand]
    requests: dict[Claimant, LeaseRequest]
