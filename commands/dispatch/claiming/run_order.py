"""Keeps the usual order among runs that compete for the same room from different lanes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from commands.dispatch.lanes.names import lane_of, unthrottled
from commands.ports import PUSH_LANE, Lane, Share
from domain.run.run import Run
from domain.tenant import Tenant


def rivals(offers: Sequence[Share], tenants: Mapping[str, Tenant]) -> dict[Lane, list[Share]]:
    """The offers that share a queue's workers or a tenant's limits, by their unthrottled lane."""
    groups: dict[Lane, list[Share]] = {}
    for offer in offers:
        if offer.limit:
            lane = unthrottled(offer.lane)
            if lane.name != PUSH_LANE or tenants[lane.tenant].limits.any:
                groups.setdefault(lane, []).append(offer)
    return {lane: own for lane, own in groups.items() if len(own) > 1}


def in_usual_order(
    runs: list[Run],
    groups: Mapping[Lane, list[Share]],
    limit: int,
    pick: Callable[[Sequence[Share], int], list[Run]],
) -> tuple[list[Run], set[Lane]]:
    """Fill the places that each group has among `runs` with its best, of up to `limit` more.

    Also gives the lanes whose runs were compared.
    """
    owners = [unthrottled(lane_of(run)) for run in runs]
    places = Counter(owners)
    offers = [
        (offer, places[lane]) for lane, own in groups.items() for offer in own if places[lane]
    ]
    candidates = {run.id: run for run, lane in zip(runs, owners, strict=True) if lane in groups}
    if offers and limit:
        each = max(limit // len(offers), 1)
        shares = [offer._replace(limit=min(offer.limit, count, each)) for offer, count in offers]
        candidates |= {run.id: run for run in pick(shares, limit)}
    lines: dict[Lane, list[Run]] = {}
    for run in sorted(candidates.values(), key=lambda run: run.claim_order, reverse=True):
        lines.setdefault(unthrottled(lane_of(run)), []).append(run)
    ordered = [
        lines[lane].pop() if lane in lines else run for run, lane in zip(runs, owners, strict=True)
    ]
    return ordered, set(map(lane_of, candidates.values()))
