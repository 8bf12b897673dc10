"""Sharing the room in one pass among tenants, so that none can crowd another out."""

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
    room: int,
    take: Callable[[Sequence[Share], int], list[T]],
    lane_of: Callable[[T], Lane],
) -> tuple[list[T], list[Lane]]:
    """Take an equal share for each tenant, in the order of the offers, then share out the rest.

    A tenant's lanes divide its share. Returns what was taken, and the lanes that had their turn.
    """
    taken: list[T] = []
    served = [offer.lane for offer in offers if offer.limit == 0]
    unfilled = [offer for offer in offers if offer.limit > 0]
    share = max(room // _MAX_TENANTS, 1) - 1
    for round in range(_ROUNDS):
        if not unfilled:
            break
        # Each round takes from the unfilled offers again, with a larger share.
        again = {offer.lane for offer in unfilled}
        taken = [thing for thing in taken if lane_of(thing) not in again]
        left = room - len(taken)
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
        if len(taken) == room:
            break
        counts = Counter(map(lane_of, got))
        unfilled = [
            offer
            for offer, part in zip(unfilled, asked, strict=True)
            if counts[offer.lane] == part.limit < offer.limit
        ]
    return taken, served
