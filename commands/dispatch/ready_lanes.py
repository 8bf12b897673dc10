"""A process's own index of which lanes have work and when, so that a claim costs what is due.

It holds a lower bound for each lane. New heads lower it, and only reading the lane's heads again
raises it. So a lane may be looked at in vain, as when another process has served it, but none is
missed.
"""

import heapq
import random
from collections.abc import Callable, Mapping

from commands.dispatch.claims import MAX_RUNS, Claimed, Demand
from commands.dispatch.ports import AsyncStore, Clock
from commands.fair_queue import FairQueue
from commands.ports import Head, Lane, Store
from domain.times import Instant

# A due lane that gave no run, as under a limit, is tried again after this many seconds.
_REST = 0.02
_MIN_BATCH = 32


class ReadyLanes:
    """A lane that has been taken is out of line until `finish`, `rest` or `requeue` returns it."""

    def __init__(self, store: AsyncStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._heads: dict[Lane, Head] = {}
        # A lane waits in `_not_due` and then in `_due`. Meanwhile it is in `_to_claim_ahead` too.
        self._not_due = _LanesByTime()
        self._to_claim_ahead = _LanesByTime()
        self._due: FairQueue[Lane] = FairQueue()
        self._in_due: set[Lane] = set()
        self._resting: list[Lane] = []
        self._rest_ends = 0.0
        # How many lanes to take at once: about twice as many as fill a claim.
        self._batch = MAX_RUNS

    def add(self, lane: Lane, head: Head) -> None:
        known = self._heads.get(lane)
        if (earliest := head.earliest(known)) != known:
            self._heads[lane] = earliest
            self.requeue(lane)

    def requeue(self, lane: Lane) -> None:
        """Put a lane back in line, if it has any work."""
        if head := self._heads.get(lane):
            self._to_claim_ahead.put(lane, head.turn_at)
            if lane not in self._in_due:
                self._not_due.put(lane, head.turn_at)

    def rest(self, lane: Lane) -> None:
        """Put a lane back in line after a moment."""
        if not self._resting:
            self._rest_ends = self._clock() + _REST
        self._resting.append(lane)

    def has_due(self, now: Instant, lane: Lane | None = None) -> bool:
        """Whether that lane, or any, is in line for a claim of due runs."""
        if lane is None:
            return bool(self._due) or self._not_due.has_any_by(now)
        return lane in self._in_due or self._not_due.has(lane, by=now)

    def next_ahead(self, until: Instant) -> Instant | None:
        """The first time, up to `until`, for which runs may be claimed ahead."""
        return self._to_claim_ahead.first() if self._to_claim_ahead.has_any_by(until) else None

    async def take_due(self, now: Instant) -> dict[Lane, Head]:
        """Lanes that have due runs. Tenants take turns, however many lanes each has."""
        if self._resting and self._clock() >= self._rest_ends:
            resting, self._resting = self._resting, []
            for lane in resting:
                self.requeue(lane)
        for lane in self._not_due.take_until(now):
            self._make_due(lane, self._due.put)
        lanes = self._due.take_up_to(self._batch)
        self._in_due.difference_update(lanes)
        return await self._confirm(lanes, now)

    async def take_ahead(self, after: Instant, until: Instant) -> dict[Lane, Head]:
        """The lanes whose first runs come next in that span. Sooner ones wait until due."""
        heads = await self._confirm(self._to_claim_ahead.take_until(until, self._batch), until)
        return {lane: head for lane, head in heads.items() if head.ready_at > after}

    def finish(self, demands: Mapping[Lane, Demand], claimed: Claimed, *, ahead: bool) -> None:
        """Take in the result of a claim, for lanes that came from `take_ahead` or `take_due`."""
        # A few runs that cannot be settled yet must not be tried again with no pause.
        is_progress = claimed.dispatches or len(claimed.unsettled) > MAX_RUNS // 2
        for lane, head in claimed.served.items():
            self._set(lane, head)
            if head is None:
                continue
            has_moved = head.ready_at > demands[lane].head.ready_at
            if has_moved or (is_progress and lane in claimed.yielded):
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
            put(lane.tenant, lane)

    def _set(self, lane: Lane, head: Head | None) -> None:
        if head is None:
            self._heads.pop(lane, None)
            self._not_due.discard(lane)
            self._to_claim_ahead.discard(lane)
        else:
            self._heads[lane] = head


class _LanesByTime:
    """A priority queue in which a lane stands once, at the time that it was last given."""

    def __init__(self) -> None:
        self._times: dict[Lane, Instant] = {}
        self._heap: list[tuple[Instant, float, Lane]] = []

    def put(self, lane: Lane, time: Instant) -> None:
        if self._times.get(lane) != time:
            self._times[lane] = time
            # Ties fall at random, so that processes do not all reach for the same lanes of a herd.
            heapq.heappush(self._heap, (time, random.random(), lane))

    def discard(self, lane: Lane) -> None:
        self._times.pop(lane, None)

    def has(self, lane: Lane, by: Instant) -> bool:
        return lane in self._times and self._times[lane] <= by

    def has_any_by(self, time: Instant) -> bool:
        heap = self._heap
        while heap and self._times.get(heap[0][2]) != heap[0][0]:
            heapq.heappop(heap)
        return bool(heap) and heap[0][0] <= time

    def first(self) -> Instant:
        """Valid once `has_any_by` has found a lane."""
        return self._heap[0][0]

    def take_until(self, time: Instant, limit: int | None = None) -> list[Lane]:
        lanes: list[Lane] = []
        while len(lanes) != limit and self.has_any_by(time):
            lanes.append(lane := heapq.heappop(self._heap)[2])
            del self._times[lane]
        return lanes


def _current_heads(store: Store, known: Mapping[Lane, Head]) -> dict[Lane, Head]:
    with store.session() as session:
        return session.heads.current(known)
