"""Divides the capacity of one claim or duty pass among tenants, so that none is crowded out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from commands.ports import Lane, Share

T = TypeVar("T")

# Visiting a lane costs about as much as claiming a run, so a pass over tenants with backlogs
# visits no more than this many.
_MAX_TENANTS = 25
_ROUNDS = 3


def take_fairly(
    offers: Sequence[Share],
    capacity: int,
    take: Callable[[Sequence[Share], int], list[T]],
    lane_of: Callable[[T], Lane],
) -> tuple[list[T], list[Lane]]:
    """Takes up to `capacity` items from the lanes, with an equal share for each tenant.

    Each offer says how much its lane may give, and they are served in order. A tenant's lanes
    divide its share, and what some tenants leave goes to the others. `take` reads up to a given
    number of items from the store. Returns the items, and the lanes that were reached.
    """
    taken: list[T] = []
    served = [offer.lane for offer in offers if offer.limit == 0]
    unfilled = [offer for offer in offers if offer.limit > 0]
    share = max(capacity // _MAX_TENANTS, 1) - 1
    for round in range(_ROUNDS):
        if not unfilled:
            break
        # Each round takes from the unfilled offers again, with a larger share.
        again = {offer.lane for offer in unfilled}
        taken = [item for item in taken if lane_of(item) not in again]
        left = capacity - len(taken)
        lane_counts = Counter(lane.tenant for lane in again)
        share = max(-(-left // len(lane_counts)), share + 1)
        asked = [
            Share(lane, min(limit, -(-share // lane_counts[lane.tenant])), since, until)
            for lane, limit, since, until in unfilled
        ]
        got = take(asked, left)
        taken += got
        if round == 0:
            reached = [offer.lane for offer in unfilled]
            served += (
                reached[: reached.index(lane_of(got[-1])) + 1] if len(got) == left else reached
            )
        if len(taken) == capacity:
            break
        counts = Counter(map(lane_of, got))
        unfilled = [
            offer
            for offer, part in zip(unfilled, asked, strict=True)
            if counts[offer.lane] == part.limit < offer.limit
        ]
    return taken, served
