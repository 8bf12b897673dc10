"""A process's index of which lanes have work and when, so that claims read only lanes with work.

For each lane it holds a lower bound on the time of the next run. New heads lower the bound, and
only reading the lane's heads again raises it. So a lane may be checked in vain, as when another
process has served it, but none is missed.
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

# A due lane with no claimable run, as when all are locked, is retried after this many seconds.
_BACKOFF = 0.02
_MIN_BATCH = 32
# A claim takes at most this many throttled lanes, so that it stays short and reaches other lanes.
_MAX_THROTTLED = 200


class ReadyLanes:
    """Queues lanes for claims: due ones round-robin over tenants, and the others by time.

    A lane that `take_due` or `take_ahead` has returned is out of the queue until `finish`,
    `back_off` or `requeue` puts it back.
    """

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
        self._backing_off: list[Lane] = []
        self._backoff_ends = 0.0
        # How many lanes to take at once: about twice as many as fill a claim.
        self._batch = MAX_RUNS
        # Whether the latest claim ahead was full, so that it may have left lanes or runs behind.
        self.is_ahead_cut_short = False

    def add(self, lane: Lane, head: Head) -> None:
        """Takes in a new head, and queues the lane if its work is earlier than was known."""
        known = self._heads.get(lane)
        if (earliest := head.earliest(known)) != known:
            self._heads[lane] = earliest
            self.requeue(lane)

    def requeue(self, lane: Lane) -> None:
        """Puts a lane back in the queue, if it has any work and no limit blocks it."""
        if (head := self._heads.get(lane)) and lane not in self._blocked:
            if not is_throttled(lane):
                self._to_claim_ahead.put(lane, head.turn_at)
            if lane not in self._in_due:
                self._not_due.put(lane, head.turn_at)

    def wake_after_change(self, limiter: Limiter) -> None:
        """Requeues the blocked lanes under a limiter whose limits have changed."""
        for lane in self._blocked.take_after_change(limiter):
            self.requeue(lane)

    def wake_after_attempt_end(self, limiter: Limiter) -> None:
        """Requeues the lanes that the limiter's `max_in_flight` blocks."""
        for lane in self._blocked.take_after_attempt_end(limiter):
            self.requeue(lane)

    def back_off(self, lane: Lane) -> None:
        """Puts a lane back in the queue after a short delay."""
        if not self._backing_off:
            self._backoff_ends = self._clock() + _BACKOFF
        self._backing_off.append(lane)

    def has_due(self, now: Instant, lane: Lane | None = None) -> bool:
        """Whether any lane is due, or with `lane` whether it or one of its throttled lanes is."""
        if lane is None:
            return bool(self._due) or self._not_due.has_any_by(now)
        is_in_due = lane in self._in_due or self._throttled_in_due[lane] > 0
        return is_in_due or self._not_due.has(lane, by=now)

    def next_ahead(self, until: Instant) -> Instant | None:
        """Returns the first time, up to `until`, for which runs may be claimed ahead."""
        return self._to_claim_ahead.first() if self._to_claim_ahead.has_any_by(until) else None

    async def take_due(self, now: Instant) -> dict[Lane, Head]:
        """Returns a batch of lanes that have due runs, chosen round-robin over tenants."""
        if self._backing_off and self._clock() >= self._backoff_ends:
            waited, self._backing_off = self._backing_off, []
            for lane in waited:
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
        """Returns a batch of the earliest lanes whose first run lies between `after` and `until`.

        A lane whose first run is sooner is left for `take_due`.
        """
        lanes = self._to_claim_ahead.take_until(until, self._batch)
        self.is_ahead_cut_short = len(lanes) == self._batch
        heads = await self._confirm(lanes, until)
        return {lane: head for lane, head in heads.items() if head.ready_at > after}

    def finish(self, demands: Mapping[Lane, Demand], claimed: Claimed, *, ahead: bool) -> None:
        """Requeues, delays or blocks each lane of a claim, according to the claim's result."""
        # A few runs that cannot be reconciled yet must not be retried in a busy loop.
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
                self.back_off(lane)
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
        """Rereads the lanes' heads. Returns those with work by `until`, and requeues the others."""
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
                # Throttled lanes queue as a tenant of their own, so that they delay no other lane.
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
