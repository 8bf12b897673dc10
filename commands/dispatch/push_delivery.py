"""Claims one cell's runs of pushed targets for the process's sender, and records the outcomes."""

from collections import defaultdict, deque
from collections.abc import Sequence

from commands.dispatch.capacity import Capacity
from commands.dispatch.claiming.claims import MAX_RUNS, Claimant, ClaimRequest, Demand
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.held_claims import HeldClaims
from commands.dispatch.lanes.horizon import Horizon
from commands.dispatch.lanes.lane_watcher import LaneWatcher, Subscription
from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import Cell, Process, Sender
from commands.dispatch.recorder import OutcomeRecorder
from commands.ports import PUSH_LANE, Head, Lane
from commands.runs.outcomes import Accepted, AttemptReport, Ended, Unsent
from domain.job.target import QueueTarget, TargetType, type_of
from domain.run.attempt import Result
from domain.run.attempting import ClaimOwner
from domain.run.token import split_token
from domain.times import SECOND, Duration, Instant

# A lane is claimed from when its first run is due within `AHEAD`. The claim also takes the runs of
# a `_FURTHER` span, so that a busy lane needs few claims.
AHEAD: Duration = 6 * SECOND
_FURTHER: Duration = 10 * SECOND
# A process that is short of sockets leaves runs to other processes until they are due this soon.
_LAST_MOMENT: Duration = SECOND
# Seconds between claims ahead, unless more lanes wait than one claim can serve.
_CLAIM_AHEAD_INTERVAL = 0.1
# A run that found no connection is postponed this long, so that a less busy node can claim it.
_POSTPONE: Duration = SECOND
# A tenant with this many attempts waiting for a connection has no more runs claimed here.
_MAX_WAITING = 500


class PushDelivery:
    """The `Delivery` and `Destination` for pushed targets, and the `Listener` of their sender."""

    min_dispatch_gap = 0.005

    def __init__(self, cell: Cell, process: Process, sender: Sender, capacity: Capacity) -> None:
        # The process's deliveries for the other cells. An attempt in flight stays with its delivery
        # when its tenant moves, while its cancel arrives through the new cell.
        self.others: Sequence[PushDelivery] = ()
        self._process = process
        self._sender = sender
        self._capacity = capacity
        self._recorder = OutcomeRecorder(cell, process, lambda: bool(sender.backlog()))
        self.held = HeldClaims(cell, process, self, self._recorder)
        self._watcher = LaneWatcher(
            cell.claims, process.clock, lambda: [Subscription(PUSH_LANE, None)], queues=False
        )
        self._horizon = Horizon(cell.claims, process.clock, AHEAD)
        # These `Listener` methods are bound directly, as the sender calls them for each request.
        self.may_send = self.held.lease.is_live
        self.now = self.held.lease.now
        # The attempts that the sender has, prepared or in flight, by run id.
        self._attempts: dict[str, Dispatch] = {}
        self._lateness: defaultdict[TargetType, list[Duration]] = defaultdict(list)
        self._claim_ahead_at = float("-inf")

    def wants_runs(self) -> bool:
        return self._capacity.left > len(self._recorder)

    def has_attempts_out(self) -> bool:
        return any(delivery._attempts for delivery in (self, *self.others))

    async def claim_round(self) -> bool:
        while self._lateness:
            self._process.metrics.observe_lateness(*self._lateness.popitem())
        now = await self._watcher.poll()
        lanes = self._watcher.of_all_tenants[PUSH_LANE]
        await self._claim(lanes, await lanes.take_due(now), now, ahead=False)
        is_urgent = await self._claim_ahead(lanes, now)
        return is_urgent or lanes.has_due(now)

    def on_claim_error(self, error: Exception) -> None:
        """Has all heads read again. Attempts in flight go on for as long as the lease is live."""
        self._watcher.start_over()

    def deliver(self, dispatches: list[Dispatch], now: Instant) -> None:
        self._sender.dispatch([dispatch.run_id for dispatch in dispatches])

    def drop(self, dispatch: Dispatch) -> None:
        self._sender.drop(dispatch.run_id)
        self._forget(dispatch)

    def cancel(self, attempt_token: str) -> None:
        for delivery in (self, *self.others):
            attempt = delivery._attempts.get(split_token(attempt_token).run_id)
            if attempt and attempt.token == attempt_token:
                self._sender.cancel(attempt.run_id)

    def abort(self) -> None:
        self._sender.relinquish(self)
        self._sender.abort(self)
        for dispatch in list(self._attempts.values()):
            self._forget(dispatch)

    def begin_drain(self) -> None:
        """Stops claiming, and relinquishes every attempt that no target has received yet."""
        self.held.stop_claiming()
        self._sender.relinquish(self)

    def starting(self, dispatch: Dispatch) -> None:
        self.held.permits.note(dispatch, self.now())

    def ended(
        self, dispatch: Dispatch, result: Result, started_at: Instant, ended_at: Instant
    ) -> None:
        token, target = split_token(dispatch.token), dispatch.target
        assert not isinstance(target, QueueTarget)
        if dispatch.permit:
            # An attempt that failed before it was written also counts against the rate.
            self.starting(dispatch)
        report: AttemptReport
        if target.await_report and result.outcome == "succeeded":
            report = Accepted(token, result, started_at)
        else:
            report = Ended(token, result, None, started_at, ended_at)
        urgent = dispatch.is_awaited or target.await_report
        self._recorder.add(dispatch.tenant, report, urgent=urgent)
        self._lateness[type_of(target)].append(started_at - dispatch.ready_at)
        self._forget(dispatch)

    def unsent(self, dispatch: Dispatch) -> None:
        self.held.permits.note(dispatch, None)
        has_waited = self.now() - dispatch.starts_at > _POSTPONE and self.may_send()
        report = Unsent(split_token(dispatch.token), _POSTPONE if has_waited else 0)
        self._recorder.add(dispatch.tenant, report, urgent=True)
        self._forget(dispatch)

    async def _claim_ahead(self, lanes: ReadyLanes, now: Instant) -> bool:
        """Claims runs that are not yet due. Returns whether any within `AHEAD` are still left.

        A herd that is further off gets one claim for each poll, which leaves CPU for other work.
        """
        clock = self._process.clock()
        if clock < self._claim_ahead_at or not self._capacity.allows_claiming_ahead:
            return False
        horizon, further = await self._horizon.at(now, lanes), _FURTHER
        if not self._sender.has_sockets_to_spare():
            horizon, further = now + _LAST_MOMENT, 0
        await self._claim(
            lanes, await lanes.take_ahead(now, horizon), horizon + further, ahead=True
        )
        if lanes.next_ahead(horizon) is None:
            self._claim_ahead_at = clock + _CLAIM_AHEAD_INTERVAL
        return lanes.next_ahead(min(horizon, now + AHEAD)) is not None

    async def _claim(
        self, lanes: ReadyLanes, heads: dict[Lane, Head], until: Instant, *, ahead: bool
    ) -> None:
        if not heads:
            return
        lease = self.held.lease.live_id()
        limit = max(min(self._capacity.left // 2, MAX_RUNS), 1)
        claimants = deque([Claimant(ClaimOwner(self._process.name, lease), limit)])
        backlog, demands = self._sender.backlog(), {}
        for lane, head in heads.items():
            is_congested = backlog.get(lane.tenant, 0) >= _MAX_WAITING
            if is_congested or self._capacity.is_over_its_share(lane.tenant):
                lanes.back_off(lane)
            else:
                demands[lane] = Demand(head, claimants, until)
        if demands:
            claimed = await self.held.claim(ClaimRequest(lease, demands, limit))
            lanes.finish(demands, claimed, ahead=ahead)
            self._prepare([dispatch for _, dispatch in claimed.dispatches])

    def _prepare(self, dispatches: list[Dispatch]) -> None:
        for other in self.others:
            # A tenant's move revoked these claims, and their recalls have not been read yet.
            other.held.relinquish(
                [other._attempts[d.run_id] for d in dispatches if d.run_id in other._attempts]
            )
        for dispatch in dispatches:
            self._forget(self._attempts.get(dispatch.run_id))
            self._attempts[dispatch.run_id] = dispatch
            self._capacity.take(dispatch)
        self._sender.prepare(dispatches, self)

    def _forget(self, dispatch: Dispatch | None) -> None:
        if dispatch and self._attempts.get(dispatch.run_id) is dispatch:
            del self._attempts[dispatch.run_id]
            self._capacity.free(dispatch)
