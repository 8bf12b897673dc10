"""Sharing a pass's room among tenants, so that none can crowd another out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from commands.ports import Share

T = TypeVar("T")

# Visiting a tenant costs about as much as claiming a run, so a full pass visits no more than this.
_MOST_TENANTS = 25
_ROUNDS = 3


def take_fairly(
    offers: Sequence[Share],
    room: int,
    take: Callable[[Sequence[Share], int], list[T]],
    tenant_of: Callable[[T], str],
) -> tuple[list[T], list[str]]:
    """Take equal shares, in the order of the offers, and then share out what some left.

    Gives what was taken, and the tenants that have had their turn.
    """
    taken: list[T] = []
    served = [offer.tenant for offer in offers if offer.most == 0]
    hungry = [offer for offer in offers if offer.most > 0]
    share = max(room // _MOST_TENANTS, 1) - 1
    for round in range(_ROUNDS):
        if not hungry:
            break
        # Each round takes the hungry tenants' things again, with a larger share.
        again = {offer.tenant for offer in hungry}
        taken = [thing for thing in taken if tenant_of(thing) not in again]
        left = room - len(taken)
        share = max(-(-left // len(hungry)), share + 1)
        got = take([offer._replace(most=min(offer.most, share)) for offer in hungry], left)
        taken += got
        if round == 0:
            reached = [offer.tenant for offer in hungry]
            served += (
                reached[: reached.index(tenant_of(got[-1])) + 1] if len(got) == left else reached
            )
        if len(taken) == room:
            break
        counts = Counter(map(tenant_of, got))
        hungry = [offer for offer in hungry if counts[offer.tenant] == share < offer.most]
    return taken, served
