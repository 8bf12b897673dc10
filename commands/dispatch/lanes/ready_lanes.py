"""A process's own index of which lanes have work and when, so that a claim costs what is due.

It holds a lower bound for each lane. New heads lower it, and only reading the lane's heads again
raises it. So a lane may be looked at in vain, as when another process has served it, but none is
missed.
"""

from collections import Counter
from collections.abc import Callable, Mapping

from commands.dispatch.claiming.claims import MAX_RUNS, Claimed, Demand
from commands.dispatch.lanes.blocked_lanes import BlockedLanes
from commands.dispatch.lanes.lanes_by_time import LanesByTime
from commands.dispatch.lanes.names import is_throttled, unthrottled
from commands.dispatch.ports import AsyncStore, Clock
from commands.fairness.fair_queue import FairQueue
from commands.ports import Head, Lane, Limiter, Store
from domain.times import Instant

# A due lane that gave no run, as when its runs are locked, is tried again after this many seconds.
_REST = 0.02
_MIN_BATCH = 32
# In one claim, so that it stays short and has room for the runs that have no throttle.
_MAX_THROTTLED = 200


class ReadyLanes:
    """A lane that has been taken is out of line until `finish`, `rest` or `requeue` returns it."""

    def __init__(self, store: AsyncStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._heads: dict[Lane, Head] = {}
        # A lane waits in `_not_due` and then in `_due`. Meanwhile it is in `_to_claim_ahead` too.
        self._not_due = LanesByTime()
        self._to_claim_ahead = LanesByTime()
        self._due: FairQueue[str, Lane] = FairQueue()
        self._in_due: set[Lane] = set()
        # How many throttled lanes are in `_due`, by their unthrottled lane.
        self._throttled_in_due: Counter[Lane] = Counter()
        self._blocked = BlockedLanes(clock)
        self._resting: list[Lane] = []
        self._rest_ends = 0.0
        # How many lanes to take at once: about twice as many as fill a claim.
        self._batch = MAX_RUNS
        # Whether the latest claim ahead had more lanes or runs before it than it could take.
        self.is_ahead_cut_short = False

    def add(self, lane: Lane, head: Head) -> None:
        known = self._heads.get(lane)
        if (earliest := head.earliest(known)) != known:
            self._heads[lane] = earliest
            self.requeue(lane)

    def requeue(self, lane: Lane) -> None:
        """Put a lane back in line, if it has any work and no limit blocks it."""
        if (head := self._heads.get(lane)) and lane not in self._blocked:
            if not is_throttled(lane):
                self._to_claim_ahead.put(lane, head.turn_at)
            if lane not in self._in_due:
                self._not_due.put(lane, head.turn_at)

    def wake_after_change(self, limiter: Limiter) -> None:
        for lane in self._blocked.take_after_change(limiter):
            self.requeue(lane)

    def wake_for_slots(self, limiter: Limiter) -> None:
        """An attempt under that limiter may have ended."""
        for lane in self._blocked.take_waiting_for_slots(limiter):
            self.requeue(lane)

    def rest(self, lane: Lane) -> None:
        """Put a lane back in line after a moment."""
        if not self._resting:
            self._rest_ends = self._clock() + _REST
        self._resting.append(lane)

    def has_due(self, now: Instant, lane: Lane | None = None) -> bool:
        """Whether any lane, or any of that unthrottled lane's queue, is in line for due runs."""
        if lane is None:
            return bool(self._due) or self._not_due.has_any_by(now)
        is_in_due = lane in self._in_due or self._throttled_in_due[lane] > 0
        return is_in_due or self._not_due.has(lane, by=now)

    def next_ahead(self, until: Instant) -> Instant | None:
        """The first time, up to `until`, for which runs may be claimed ahead."""
        return self._to_claim_ahead.first() if self._to_claim_ahead.has_any_by(until) else None

    async def take_due(self, now: Instant) -> dict[Lane, Head]:
        """Lanes that have due runs. Tenants take turns, however many lanes each has."""
        if self._resting and self._clock() >= self._rest_ends:
            resting, self._resting = self._resting, []
            for lane in resting:
                self.requeue(lane)
        for lane in self._blocked.take_due(now):
            self.requeue(lane)
        for lane in self._not_due.take_until(now):
            self._make_due(lane, self._due.put)
        lanes: list[Lane] = []
        throttled = 0
        while len(lanes) < self._batch and throttled < _MAX_THROTTLED and (due := self._due.take()):
            lanes.append(due)
            if is_throttled(due):
                throttled += 1
                self._throttled_in_due[unthrottled(due)] -= 1
        self._in_due.difference_update(lanes)
        return await self._confirm(lanes, now)

    async def take_ahead(self, after: Instant, until: Instant) -> dict[Lane, Head]:
        """The lanes whose first runs come next in that span. Sooner ones wait until due."""
        lanes = self._to_claim_ahead.take_until(until, self._batch)
        self.is_ahead_cut_short = len(lanes) == self._batch
        heads = await self._confirm(lanes, until)
        return {lane: head for lane, head in heads.items() if head.ready_at > after}

    def finish(self, demands: Mapping[Lane, Demand], claimed: Claimed, *, ahead: bool) -> None:
        """Take in the result of a claim, for lanes that came from `take_ahead` or `take_due`."""
        # A few runs that cannot be settled yet must not be tried again with no pause.
        is_progress = claimed.dispatches or len(claimed.unreconciled) > MAX_RUNS // 2
        for lane, head in claimed.served.items():
            self._set(lane, head)
            if lane in claimed.yielded:
                self._blocked.note_start(lane.tenant)
            if head is None:
                continue
            has_moved = head.ready_at > demands[lane].head.ready_at
            if not ahead and lane in claimed.blocked:
                self._not_due.discard(lane)
                self._to_claim_ahead.discard(lane)
                self._blocked.add(lane, claimed.blocked[lane], claimed.now)
            elif has_moved or (is_progress and lane in claimed.yielded):
                self.requeue(lane)
                if head.ready_at <= claimed.now:
                    self._make_due(lane, self._due.put)
            elif ahead:
                self._not_due.put(lane, head.turn_at)
            else:
                self.rest(lane)
        unserved = [lane for lane in demands if lane not in claimed.served]
        for lane in reversed(unserved):
            if ahead:
                self.requeue(lane)
            else:
                self._make_due(lane, self._due.put_first)
        if ahead and (unserved or len(claimed.dispatches) > MAX_RUNS // 2):
            self.is_ahead_cut_short = True
        filling = len(claimed.served) if unserved else self._batch
        self._batch = min(max(2 * filling, _MIN_BATCH), MAX_RUNS)

    async def _confirm(self, lanes: list[Lane], until: Instant) -> dict[Lane, Head]:
        """Read the lanes' heads again. Those with nothing ready by `until` go back in line."""
        known = {lane: self._heads[lane] for lane in lanes if lane in self._heads}
        current = await self._store.call(_current_heads, known) if known else {}
        ready = {}
        for lane in known:
            self._set(lane, head := current.get(lane))
            if head and head.ready_at <= until:
                ready[lane] = head
            else:
                self.requeue(lane)
        return ready

    def _make_due(self, lane: Lane, put: Callable[[str, Lane], None]) -> None:
        self._not_due.discard(lane)
        if lane not in self._in_due:
            self._in_due.add(lane)
            if is_throttled(lane):
                self._throttled_in_due[unthrottled(lane)] += 1
                # In a line of their own, so that the tenant's other lanes wait for none of them.
                put(f"{lane.tenant}/throttled", lane)
            else:
                put(lane.tenant, lane)

    def _set(self, lane: Lane, head: Head | None) -> None:
        if head is None:
            self._heads.pop(lane, None)
            self._not_due.discard(lane)
            self._to_claim_ahead.discard(lane)
        else:
            self._heads[lane] = head


def _current_heads(store: Store, known: Mapping[Lane, Head]) -> dict[Lane, Head]:
    with store.session() as session:
        return session.heads.current(known)
