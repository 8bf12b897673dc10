"""Keeps a process's `ReadyLanes` up to date, by reading only the heads that are new to it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from commands.dispatch.lanes.names import CHANGE_LANE, is_throttled, throttle_of, unthrottled
from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import AsyncStore, Clock
from commands.ports import Head, Lane, Limiter, NewHeads, Store
from domain.times import Instant

# Starting over forgets the lanes that nobody asks for any more. It also brings the index back
# into line with a database that was replaced by an older copy while no error showed it.
_START_OVER_SECONDS = 60
_UNKNOWN = Head(0, 0)


class Subscription(NamedTuple):
    """The lanes of one destination, throttled or not: one tenant's, or with None all tenants'."""

    name: str
    tenant: str | None


class LaneWatcher:
    def __init__(
        self,
        store: AsyncStore,
        clock: Clock,
        subscriptions: Callable[[], Iterable[Subscription]],
        *,
        queues: bool,
    ) -> None:
        """`subscriptions` gives those that are wanted now, whenever the watcher starts over."""
        self._store = store
        self._clock = clock
        self._subscriptions = subscriptions
        self._queues = queues
        self._position: str | None = None
        self._start_over_at = float("-inf")
        self._watched: set[Lane] = set()
        # Queues' throttled lanes that are out of line until a worker asks, by unthrottled lane.
        self._parked: dict[Lane, dict[Lane, Head]] = {}
        # The lanes that single tenants' workers ask for, together.
        self.of_single_tenants = ReadyLanes(store, clock)
        # For each name that is asked for on behalf of all tenants, its lanes.
        self.of_all_tenants: dict[str, ReadyLanes] = {}

    def watch(self, subscription: Subscription) -> bool:
        """Somebody can take runs from these lanes now. True if they were not watched before."""
        name, tenant = subscription
        if tenant is None:
            if is_new := name not in self.of_all_tenants:
                self.start_over()
            return is_new
        lane = Lane(name, tenant)
        if is_new := lane not in self._watched:
            self._watched.add(lane)
            self.of_single_tenants.add(lane, _UNKNOWN)
        else:
            # A worker that asks may have ended an attempt, and so made room under a limit.
            self.of_single_tenants.wake_for_slots(Limiter(tenant))
            self.of_single_tenants.requeue(lane)
        for throttled, head in self._parked.pop(lane, {}).items():
            self.of_single_tenants.add(throttled, head)
            self.of_single_tenants.requeue(throttled)
        return is_new

    def park(self, lane: Lane, head: Head) -> None:
        """Leave a single tenant's lane out of line until its queue is watched again."""
        if is_throttled(lane):
            parked = self._parked.setdefault(unthrottled(lane), {})
            parked[lane] = head.earliest(parked.get(lane))

    def has_due(self, subscription: Subscription, now: Instant) -> bool:
        """True also while it is not yet known."""
        name, tenant = subscription
        if tenant is None:
            return name not in self.of_all_tenants or self.of_all_tenants[name].has_due(now)
        return self.of_single_tenants.has_due(now, Lane(name, tenant))

    def start_over(self) -> None:
        """The next look reads every head. For after an error, which leaves lanes out of line."""
        self._start_over_at = float("-inf")

    async def look(self) -> Instant:
        """Take in the new heads. Returns Postgres's time."""
        if self._clock() >= self._start_over_at:
            self._clear()
        new = await self._store.call(_added_after, self._position, self._queues)
        self._position = new.position
        for lane, head in new.heads:
            plain = unthrottled(lane)
            if plain is not lane or lane.name == CHANGE_LANE:
                self._wake(lane, is_a_change=plain.name == CHANGE_LANE)
            if plain in self._watched:
                self.of_single_tenants.add(lane, head)
            elif plain is not lane and self._queues and not lane.name.startswith("@"):
                self.park(lane, head)
            if lanes := self.of_all_tenants.get(plain.name):
                lanes.add(lane, head)
        return new.now

    def _wake(self, lane: Lane, *, is_a_change: bool) -> None:
        """A head in any of a throttle's lanes may stand for the end of one of its attempts."""
        limiter = Limiter(lane.tenant, throttle_of(lane))
        for lanes in (self.of_single_tenants, *self.of_all_tenants.values()):
            if is_a_change:
                lanes.wake_after_change(limiter)
            else:
                lanes.wake_for_slots(limiter)

    def _clear(self) -> None:
        wanted = list(self._subscriptions())
        self._position = None
        self._parked = {}
        self._start_over_at = self._clock() + _START_OVER_SECONDS
        self._watched = {Lane(name, tenant) for name, tenant in wanted if tenant is not None}
        self.of_single_tenants = ReadyLanes(self._store, self._clock)
        self.of_all_tenants = {
            name: ReadyLanes(self._store, self._clock) for name, tenant in wanted if tenant is None
        }


def _added_after(store: Store, position: str | None, queues: bool) -> NewHeads:
    with store.session() as session:
        return session.heads.added_after(position, queues=queues)
