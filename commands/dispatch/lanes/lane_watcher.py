"""Keeps a process's `ReadyLanes` up to date, by reading only the heads that are new to it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from commands.dispatch.lanes.names import CHANGE_LANE, is_throttled, throttle_of, unthrottled
from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import AsyncStore, Clock
from commands.ports import Head, Lane, Limiter, NewHeads, Store
from domain.times import Instant

# The index is rebuilt from all heads this often. That drops the lanes that nobody asks for any
# more, and corrects the index if the database was replaced by an older copy without any error.
_START_OVER_SECONDS = 60
_UNKNOWN = Head(0, 0)


class Subscription(NamedTuple):
    """An interest in the runs of one queue, or of the pushed targets, throttled or not.

    `name` is the name of their unthrottled lane. A `tenant` of None stands for all tenants.
    """

    name: str
    tenant: str | None


class LaneWatcher:
    """Polls the `heads` table, and passes each new head to the `ReadyLanes` that want it."""

    def __init__(
        self,
        store: AsyncStore,
        clock: Clock,
        subscriptions: Callable[[], Iterable[Subscription]],
        *,
        queues: bool,
    ) -> None:
        """`subscriptions` returns the current ones, and is called whenever the index is rebuilt.

        With `queues` the watcher follows the lanes of queues, and else those of pushed targets.
        """
        self._store = store
        self._clock = clock
        self._subscriptions = subscriptions
        self._queues = queues
        self._position: str | None = None
        self._start_over_at = float("-inf")
        self._watched: set[Lane] = set()
        # The throttled lanes of queues for which no worker is waiting, by their unthrottled lane.
        self._parked: dict[Lane, dict[Lane, Head]] = {}
        # One index for all the lanes that single tenants' workers ask for.
        self.of_single_tenants = ReadyLanes(store, clock)
        # An index for each subscription to all tenants, by its name.
        self.of_all_tenants: dict[str, ReadyLanes] = {}

    def watch(self, subscription: Subscription) -> bool:
        """Queues a subscription's lanes for claims. Returns whether the subscription is new."""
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
            # A worker that asks may have ended an attempt, which frees some of `max_in_flight`.
            self.of_single_tenants.wake_after_attempt_end(Limiter(tenant))
            self.of_single_tenants.requeue(lane)
        for throttled, head in self._parked.pop(lane, {}).items():
            self.of_single_tenants.add(throttled, head)
            self.of_single_tenants.requeue(throttled)
        return is_new

    def park(self, lane: Lane, head: Head) -> None:
        """Remembers a tenant's throttled lane, so that `watch` can queue it when a worker asks.

        An unthrottled lane needs no record, since `watch` knows its name.
        """
        if is_throttled(lane):
            parked = self._parked.setdefault(unthrottled(lane), {})
            parked[lane] = head.earliest(parked.get(lane))

    def has_due(self, subscription: Subscription, now: Instant) -> bool:
        """Whether the subscription has due runs, or has not been polled for yet."""
        name, tenant = subscription
        if tenant is None:
            return name not in self.of_all_tenants or self.of_all_tenants[name].has_due(now)
        return self.of_single_tenants.has_due(now, Lane(name, tenant))

    def start_over(self) -> None:
        """Makes the next poll rebuild the index. A failed claim needs this, as it loses lanes."""
        self._start_over_at = float("-inf")

    async def poll(self) -> Instant:
        """Reads the heads that were added since the last poll. Returns Postgres's time."""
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
        """Unblocks the lanes under the same limiter as `lane`, which has a new head.

        That head means that the limits have changed, or else that an attempt may have ended.
        """
        limiter = Limiter(lane.tenant, throttle_of(lane))
        for lanes in (self.of_single_tenants, *self.of_all_tenants.values()):
            if is_a_change:
                lanes.wake_after_change(limiter)
            else:
                lanes.wake_after_attempt_end(limiter)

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
