"""The real dispatch engine's parts, driven one step at a time, with a clock that the test moves."""

from collections import deque

from commands.dispatch.claiming.claims import Claimant, Claimed, ClaimRequest, Demand
from commands.dispatch.held_claims import HeldClaims
from commands.dispatch.lanes.lane_watcher import LaneWatcher, Subscription
from commands.dispatch.ports import Cell, Process
from commands.dispatch.recorder import OutcomeRecorder
from commands.ports import PUSH_LANE
from domain.run.attempting import ClaimOwner
from domain.times import SECOND

WORKER_LEASE = 15 * SECOND


def step(coroutine):
    """Runs an engine coroutine to its end, with no event loop. It may await only `InlineStore`."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("the step waits for something other than the store")


class InlineStore:
    """An `AsyncStore` that runs each function at once, and records its name in `calls`."""

    def __init__(self, store):
        self.store, self.calls = store, []

    async def call(self, work, *args, **kwargs):
        self.calls.append(work.__name__)
        return work(self.store, *args, **kwargs)


class SteppedPorts:
    """The engine's `Process` and `Cell` for a test, which moves the clock by setting `seconds`."""

    def __init__(self, store, lease_length):
        self.seconds, self.lateness, self.unrecorded, self.forwarded = 0.0, [], 0, []
        self.process = Process(
            name="node",
            lease_length=lease_length,
            is_scheduler=True,
            clock=lambda: self.seconds,
            metrics=self,
        )
        self.cell = Cell(
            name="main",
            claims=InlineStore(store),
            renewals=InlineStore(store),
            outcomes=InlineStore(store),
            forward=lambda _, reports: self.forwarded.extend(reports),
        )

    def observe_lateness(self, _, lateness):
        self.lateness += lateness

    def count_unrecorded_outcome(self):
        self.unrecorded += 1


class SteppedNode:
    """Claims what the test asks for, and hands the test the attempts that are dispatched."""

    def __init__(self, cell, lease_length):
        self._cell = cell
        self.ports = ports = SteppedPorts(cell.store, lease_length)
        self._recorder = OutcomeRecorder(ports.cell, ports.process, lambda: False)
        self.claims = HeldClaims(ports.cell, ports.process, self, self._recorder)
        step(self.claims.take_lease())
        self.lease = self.claims.lease.id
        self.cancelled, self._delivered, self._watchers = set(), [], {}

    @property
    def held(self):
        return self.claims.timeline.all()

    def claim(self, lane=PUSH_LANE, capacity=100, ahead=0):
        """Claims the due runs in all tenants' lanes of that name, and then those within `ahead`."""
        # This ends the backoff of any lane in which the last claim found no run.
        self.ports.seconds += 0.025
        watcher = self._watcher(lane)
        now = step(watcher.poll())
        lanes = watcher.of_all_tenants[lane]
        holder = ClaimOwner("holder", self.lease, None if lane == PUSH_LANE else WORKER_LEASE)
        claimant, both = Claimant(holder, capacity), Claimed()
        for is_ahead in (False, True) if ahead else (False,):
            taking = lanes.take_ahead(now, now + ahead) if is_ahead else lanes.take_due(now)
            claimants = deque([claimant])
            demands = {k: Demand(head, claimants, now + ahead) for k, head in step(taking).items()}
            if not demands:
                continue
            claimed = step(self.claims.claim(ClaimRequest(self.lease, demands, claimant.capacity)))
            lanes.finish(demands, claimed, ahead=is_ahead)
            both.dispatches += claimed.dispatches
            both.unreconciled += claimed.unreconciled
        return both

    def dispatch(self):
        """Dispatches the claims that are due, and returns their attempts."""
        step(self.claims.dispatch_due())
        step(self._recorder.flush())
        step(self.claims.permits.report())
        delivered, self._delivered = self._delivered, []
        return delivered

    def relinquish(self, attempts):
        self.claims.relinquish(attempts)
        step(self._recorder.flush())

    def stop(self):
        self.claims.stop_claiming()
        step(self.claims.end_lease())
        self.crash()

    def crash(self):
        """Stops the node without ending its lease, which stays live until it expires."""
        self._cell.nodes.remove(self)

    def deliver(self, dispatches, now):
        self._delivered += dispatches
        for dispatch in dispatches:
            self.claims.permits.note(dispatch, now)

    def drop(self, dispatch):
        pass

    def cancel(self, attempt_token):
        self.cancelled.add(attempt_token)

    def abort(self):
        pass

    def _watcher(self, lane):
        if lane not in self._watchers:
            store, clock = self.ports.cell.claims, self.ports.process.clock
            wanted = [Subscription(lane, None)]
            self._watchers[lane] = LaneWatcher(
                store, clock, lambda: wanted, queues=lane != PUSH_LANE
            )
        return self._watchers[lane]
