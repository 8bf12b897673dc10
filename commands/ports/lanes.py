"""Lanes, in which each tenant's work waits, and the heads that say which lanes have work."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from domain.times import Instant

# A queue's lane has the queue's name, which cannot begin with "@". These lanes hold, in order: runs
# for webhooks and Kafka, jobs that are due to be planned, and stretches.
PUSH_LANE = "@push"
PLAN_LANE = "@plan"
STRETCH_LANE = "@stretch"


class Lane(NamedTuple):
    """One tenant's waiting work of one kind, such as the runs of one of its queues."""

    name: str
    tenant: str


class Head(NamedTuple):
    """Lower bounds on the times of a lane's work. Index scans start there, to avoid dead rows."""

    # The lane's position in the round-robin: when its work is ready, or when it was last served if
    # that is later.
    turn_at: Instant
    # Nothing in the lane is ready before this time.
    ready_at: Instant

    def earliest(self, other: "Head | None") -> "Head":
        """Returns a head with the earlier of each of the two heads' times."""
        if other is None:
            return self
        return Head(min(self.turn_at, other.turn_at), min(self.ready_at, other.ready_at))


class NewHeads(NamedTuple):
    """The result of one poll for heads, with the store's time at that poll."""

    now: Instant
    # Pass this to the next poll, which then returns only the heads committed after this one.
    position: str
    heads: list[tuple[Lane, Head]]


class Share(NamedTuple):
    """A request for up to `limit` of a lane's runs or jobs that are ready in a span of time."""

    lane: Lane
    limit: int
    since: Instant
    until: Instant


class Heads(Protocol):
    """Records which lanes have work, and the round-robin order in which to serve them."""

    def due(
        self, name: str, limit: int, since: Instant = 0, *, lock: bool = False
    ) -> dict[Lane, Head]:
        """Returns the lanes of that name whose `turn_at` is between `since` and now, in order.

        It reads up to `limit` heads. With `lock` it locks them, and skips those already locked.
        """

    def added_after(self, position: str | None, *, queues: bool) -> NewHeads:
        """Returns the heads committed since the poll that gave `position`, or with None all heads.

        `queues` chooses between the lanes of queues and the push lanes. The heads of throttled
        lanes, and those that announce a change of limits, are returned either way.
        """

    def current(self, lanes: Mapping[Lane, Head]) -> dict[Lane, Head]:
        """Returns each lane's present head, given an earlier one. Empty lanes are left out."""

    def rotate(self, lanes: Mapping[Lane, Head]) -> None:
        """Updates the heads of lanes that were served, and moves them to the back of the order."""
