"""Keeps the order of priorities among runs that throttles have put into different lanes.

Within one lane, Postgres returns runs by priority and then by time. This module restores that order
across the lanes that compete for one queue's workers or for one tenant's limits.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from commands.dispatch.lanes.names import lane_of, unthrottled
from commands.ports import PUSH_LANE, Lane, Share
from domain.run.run import Run
from domain.tenant import Tenant


def competing_lanes(
    offers: Sequence[Share], tenants: Mapping[str, Tenant]
) -> dict[Lane, list[Share]]:
    """Returns the groups of offers that compete with each other, by their unthrottled lane."""
    groups: dict[Lane, list[Share]] = {}
    for offer in offers:
        if offer.limit:
            lane = unthrottled(offer.lane)
            if lane.name != PUSH_LANE or tenants[lane.tenant].limits.any:
                groups.setdefault(lane, []).append(offer)
    return {lane: own for lane, own in groups.items() if len(own) > 1}


def in_priority_order(
    runs: list[Run],
    groups: Mapping[Lane, list[Share]],
    limit: int,
    pick: Callable[[Sequence[Share], int], list[Run]],
) -> tuple[list[Run], set[Lane]]:
    """Replaces each group's runs in `runs` by as many of its highest-ranking ones, in order.

    It picks up to `limit` further runs to compare them with. Returns the new list, and the lanes
    whose runs were compared.
    """
    plain_lanes = [unthrottled(lane_of(run)) for run in runs]
    places = Counter(plain_lanes)
    offers = [
        (offer, places[lane]) for lane, own in groups.items() for offer in own if places[lane]
    ]
    candidates = {
        run.id: run for run, lane in zip(runs, plain_lanes, strict=True) if lane in groups
    }
    if offers and limit:
        each = max(limit // len(offers), 1)
        shares = [offer._replace(limit=min(offer.limit, count, each)) for offer, count in offers]
        candidates |= {run.id: run for run in pick(shares, limit)}
    ranked: dict[Lane, list[Run]] = {}
    for run in sorted(candidates.values(), key=lambda run: run.claim_order, reverse=True):
        ranked.setdefault(unthrottled(lane_of(run)), []).append(run)
    ordered = [
        ranked[lane].pop() if lane in ranked else run
        for run, lane in zip(runs, plain_lanes, strict=True)
    ]
    return ordered, set(map(lane_of, candidates.values()))
