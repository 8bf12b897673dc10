"""Claims one cell's queue runs for the lease requests that wait at this process.

One claim serves many requests. The requests of single tenants' workers are served together, and so
are those of the workers that take one queue's runs from all tenants.
"""

from collections.abc import Mapping
from math import inf

from commands.dispatch.claim_loop import POLL
from commands.dispatch.claiming.claims import MAX_RUNS, Claimant, Claimed, ClaimRequest
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.held_claims import HeldClaims
from commands.dispatch.lanes.horizon import Horizon
from commands.dispatch.lanes.lane_watcher import LaneWatcher, Subscription
from commands.dispatch.lanes.names import unthrottled
from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import Cell, Process
from commands.dispatch.queues.herd_detector import HerdDetector
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.dispatch.queues.matching import Matcher, Matches
from commands.dispatch.recorder import OutcomeRecorder
from commands.ports import Head
from domain.errors import Unavailable
from domain.run.attempting import DISPATCH_SLACK
from domain.times import SECOND, Duration, Instant

# How far ahead runs are claimed. It is short, because a request that holds runs for later has to
# relinquish them before it can take sooner ones.
AHEAD: Duration = 2 * SECOND
# A lane whose next run is nearer than this is left until it is due. In a busy lane one claim then
# takes many runs, where a claim ahead takes only those of a single instant.
_TOO_NEAR: Duration = 40
# Runs that are due within this time are claimed with no pause between claims.
_URGENT: Duration = 6 * SECOND
# Seconds between claims ahead, unless more lanes wait than one claim can serve.
_CLAIM_AHEAD_INTERVAL = 0.1


class QueueDelivery:
    """The `Delivery` and `Destination` for queue targets, whose workers ask for runs.

    In its methods `shared` is the subscription of the workers that serve all tenants, or None for
    the lanes of single tenants' workers.
    """

    min_dispatch_gap = 0.025

    def __init__(self, cell: Cell, process: Process, requests: LeaseRequests) -> None:
        self._cell = cell.name
        self._clock = process.clock
        self._metrics = process.metrics
        self._requests = requests
        self.held = HeldClaims(cell, process, self, OutcomeRecorder(cell, process, lambda: False))
        self._watcher = LaneWatcher(cell.claims, self._clock, requests.subscriptions, queues=True)
        self._horizon = Horizon(cell.claims, self._clock, AHEAD)
        self._matcher = Matcher(cell.name, self._clock, requests)
        self._herds = HerdDetector(self._clock)
        # The request for which each undispatched run was claimed, by run id.
        self._request_by_run: dict[str, LeaseRequest] = {}
        # The requests for which this cell has not yet been polled.
        self._unpolled: set[LeaseRequest] = set()
        self._claim_ahead_at = -inf
        # Until then new requests wait for the regular poll, so that one claim serves many.
        self._batch_requests_until = -inf

    def admit(self, request: LeaseRequest) -> bool:
        """Starts to look for a request's runs. Returns whether to poll for them at once."""
        is_first = not self._unpolled and self._clock() >= self._batch_requests_until
        self._unpolled.add(request)
        is_new = self._watcher.watch(request.subscription)
        if request.is_expired or (is_new and is_first):
            return True
        return self._clock() >= self._batch_requests_until and self._watcher.has_due(
            request.subscription, self.held.lease.now()
        )

    def dismiss(self, request: LeaseRequest) -> None:
        """Forgets a request that has ended, and relinquishes the runs that it still holds."""
        self._unpolled.discard(request)
        if request.cell == self._cell and request.held:
            self.held.relinquish(list(request.held.values()))

    def wants_runs(self) -> bool:
        return bool(self._requests)

    def has_attempts_out(self) -> bool:
        """Returns False, since workers carry out the attempts and not this process."""
        return False

    def is_serving_a_herd(self) -> bool:
        return self._herds.is_in_a_herd()

    async def claim_round(self) -> bool:
        arrivals = list(self._unpolled)
        now = await self._watcher.poll()
        groups: list[tuple[ReadyLanes, Subscription | None]]
        groups = [(self._watcher.of_single_tenants, None)]
        for name, lanes in self._watcher.of_all_tenants.items():
            groups.append((lanes, Subscription(name, None)))
        more = [await self._claim_due(lanes, shared, now) for lanes, shared in groups]
        for request in arrivals:
            if not self._watcher.has_due(request.subscription, now):
                request.has_reached_a_cell = True
                self._note_polled(request)
        if (clock := self._clock()) >= self._claim_ahead_at:
            left = [await self._claim_ahead(lanes, shared, now) for lanes, shared in groups]
            if not any(left):
                self._claim_ahead_at = clock + _CLAIM_AHEAD_INTERVAL
            more += [time < now + _URGENT for time in left if time]
        return any(more)

    def on_claim_error(self, error: Exception) -> None:
        """In an outage, fails the requests for which no cell could be polled. Others wait on."""
        self._watcher.start_over()
        if isinstance(error, Unavailable):
            for request in list(self._unpolled):
                if request.unpolled_cells == {self._cell} and not request.has_reached_a_cell:
                    request.fail(error)
                self._note_polled(request)

    def deliver(self, dispatches: list[Dispatch], now: Instant) -> None:
        """Responds to the requests that hold these runs, and relinquishes any stale ones."""
        responses: dict[LeaseRequest, list[Dispatch]] = {}
        unwanted = []
        for dispatch in dispatches:
            request = self._request_by_run.get(dispatch.run_id)
            is_in_time = now - dispatch.starts_at <= DISPATCH_SLACK
            if request and not request.response.done() and is_in_time:
                del self._request_by_run[dispatch.run_id], request.held[dispatch.run_id]
                responses.setdefault(request, []).append(dispatch)
                if dispatch.permit:
                    self.held.permits.note(dispatch, self.held.lease.now())
            else:
                unwanted.append(dispatch)
        # The event loop writes these responses in its next iteration, before it reads new requests.
        for request, given in responses.items():
            request.response.set_result((given, now))
        self.held.relinquish(unwanted)
        self._herds.note_dispatch(len(dispatches))
        lateness = [now - dispatch.ready_at for given in responses.values() for dispatch in given]
        self._metrics.observe_lateness("queue", lateness)

    def drop(self, dispatch: Dispatch) -> None:
        request = self._request_by_run.get(dispatch.run_id)
        if request and request.held[dispatch.run_id] is dispatch:
            del self._request_by_run[dispatch.run_id], request.held[dispatch.run_id]
            if not request.held and not request.response.done():
                self._unreserve(request)
                self._watcher.watch(request.subscription)

    def cancel(self, attempt_token: str) -> None:
        """Does nothing, since a worker learns of a cancel from its own heartbeat."""

    def abort(self) -> None:
        """Does nothing, since a delivered attempt depends on its worker's lease alone."""

    async def _claim_due(
        self, lanes: ReadyLanes, shared: Subscription | None, now: Instant
    ) -> bool:
        """Claims due runs. Returns whether more are due that a request could take."""
        if shared and not self._matcher.for_due_runs(shared, Head(0, 0), now):
            return False
        heads = await lanes.take_due(now)
        matches = self._matcher.match(heads, shared, self.held.lease.live_id(), now, ahead=False)
        for lane in matches.unmatched:
            if shared or self._requests.waiting_for(Subscription(*unthrottled(lane)), self._cell):
                lanes.back_off(lane)
            else:
                self._watcher.park(lane, heads[lane])
        if matches.demands:
            await self._claim(lanes, matches, ahead=False)
            # A worker whose request was filled has a backlog, so its next request is not delayed.
            has_backlog = any(not claimant.capacity for claimant in matches.requests)
            self._batch_requests_until = 0 if has_backlog else self._clock() + POLL
        return lanes.has_due(now)

    async def _claim_ahead(
        self, lanes: ReadyLanes, shared: Subscription | None, now: Instant
    ) -> Instant | None:
        """Claims runs that are not yet due. If the claim was full, returns the next runs' time."""
        horizon = await self._horizon.at(now, lanes)
        if (first := lanes.next_ahead(horizon)) is None:
            return None
        if shared and first > now + _TOO_NEAR:
            # Requests that share lanes are filled with the runs of one instant at a time.
            horizon = first
            if not self._matcher.for_later_runs(shared, Head(first, first), now):
                return None
        elif shared:
            horizon = now + _TOO_NEAR
        heads = await lanes.take_ahead(now + _TOO_NEAR, horizon)
        matches = self._matcher.match(heads, shared, self.held.lease.live_id(), now, ahead=True)
        for lane in matches.unmatched if shared else ():
            lanes.requeue(lane)
        if matches.demands:
            await self._claim(lanes, matches, ahead=True)
        # Lanes that were queued meanwhile wait for the next round, or claims would never pause.
        return lanes.next_ahead(horizon) if lanes.is_ahead_cut_short else None

    async def _claim(self, lanes: ReadyLanes, matches: Matches, *, ahead: bool) -> None:
        limit = min(sum(claimant.capacity for claimant in matches.requests), MAX_RUNS)
        for request in matches.requests.values():
            request.cell = self._cell
        try:
            claimed = await self.held.claim(ClaimRequest(matches.lease, matches.demands, limit))
            self._assign(claimed, matches.requests, displace=not ahead)
        finally:
            for request in matches.requests.values():
                if not request.held and request.cell == self._cell:
                    self._unreserve(request)
        lanes.finish(matches.demands, claimed, ahead=ahead)

    def _assign(
        self, claimed: Claimed, requests: Mapping[Claimant, LeaseRequest], *, displace: bool
    ) -> None:
        """Adds the claimed runs to their requests, with `displace` in place of those they hold."""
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
                self._request_by_run[dispatch.run_id] = request
            self.held.relinquish(displaced)

    def _unreserve(self, request: LeaseRequest) -> None:
        request.cell = None
        request.end_if_over()

    def _note_polled(self, request: LeaseRequest) -> None:
        self._unpolled.discard(request)
        request.unpolled_cells.discard(self._cell)
        request.end_if_over()
