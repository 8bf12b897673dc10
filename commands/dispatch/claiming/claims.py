"""The claim transaction: takes runs from many lanes at once, for a process or for its workers."""

import secrets
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from commands.dispatch.claiming import run_order
from commands.dispatch.claiming.allowances import Allowances, Wait
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.lanes.names import lane_of
from commands.fairness.quotas import take_fairly
from commands.ports import Head, Lane, Session, Share, Store
from domain.job_runs import new_runs, reconciling
from domain.job_runs.catch_up import Present
from domain.limits import PERMIT_LASTS
from domain.run import attempting
from domain.run.attempting import ClaimOwner
from domain.run.events import AttemptClaimed
from domain.run.run import Run
from domain.run.token import token_of
from domain.tenant import Tenant
from domain.times import SECOND, Duration, Instant

# Other tenants' due runs wait for the claim in progress, so it must be short.
MAX_RUNS = 1000
_MAX_BYTES = 8 << 20
_SECRET_DIGITS = 24
# A lane that may start nothing keeps its heads for so long. A new head would wake it in every
# other process, whose claims would in turn wake it here.
_KEEP_HEADS: Duration = 10 * SECOND


class LeaseLost(Exception):
    """The process's lease has run out, and with it every claim under it."""


class Claimant(Struct, eq=False):
    """A holder, and how many more runs it can take. A claim counts `room` down."""

    holder: ClaimOwner
    capacity: int


class Demand(NamedTuple):
    """Who wants a lane's runs. Several lanes may share one line of claimants."""

    head: Head
    claimants: deque[Claimant]
    # Runs that are ready by this time are claimed, as well as those that are due.
    until: Instant = 0


class ClaimRequest(NamedTuple):
    # The lease of the process, which every claimant's holder has too.
    lease: int
    # In the order of their turns.
    demands: Mapping[Lane, Demand]
    limit: int = MAX_RUNS


class Claimed(Struct):
    """The caller makes it, so that it knows what to give back if the commit's reply is lost."""

    dispatches: list[tuple[Claimant, Dispatch]] = []
    # Runs that were passed over, because a rule of their job must be applied to them first.
    unreconciled: list[Run] = []
    # The lanes that had their turn, with their new heads. None is a lane that is now empty.
    served: dict[Lane, Head | None] = {}
    # The lanes that gave at least one run.
    yielded: set[Lane] = set()
    # The lanes that a limit keeps from starting more.
    blocked: dict[Lane, Wait] = {}
    now: Instant = 0


def claim(store: Store, request: ClaimRequest, claimed: Claimed) -> None:
    with store.transaction() as session:
        if not session.leases.keep(request.lease):
            raise LeaseLost
        present = session.present()
        claimed.now = present.now
        names = {lane.tenant for lane in request.demands}.difference(session.fence.shut)
        tenants = session.tenants.read(names)
        allowances = Allowances(session, tenants, request.demands, request.limit, present.now)
        offers = _offers(request, tenants, allowances, present.now)
        pick = partial(session.runs.pick, lock=True)
        runs, served = take_fairly(offers, request.limit, pick, lane_of)
        if allowances.limited and (groups := run_order.rivals(offers, tenants)):
            # If the claim is full, a lane may have better runs than those that it gave.
            further = MAX_RUNS if len(runs) == request.limit else 0
            runs, claimed.yielded = run_order.in_usual_order(runs, groups, further, pick)
        _claim(session, runs, request, tenants, allowances, present, claimed)
        heads = {lane: request.demands[lane].head for lane in served}
        if allowances.limited:
            claimed.blocked = allowances.save()
            for lane in allowances.limited.keys() & heads.keys() - claimed.yielded:
                if not allowances.left(lane) and heads[lane].turn_at > present.now - _KEEP_HEADS:
                    claimed.served[lane] = heads.pop(lane)
        session.heads.pass_turn(heads)
        claimed.served |= dict.fromkeys(heads) | session.heads.current(heads)


def _offers(
    request: ClaimRequest, tenants: dict[str, Tenant], allowances: Allowances, now: Instant
) -> list[Share]:
    offers = []
    for lane, (head, claimants, until) in request.demands.items():
        limit = sum(claimant.capacity for claimant in claimants) if lane.tenant in tenants else 0
        # No version check guards a limit, so runs under one are claimed when due, under a lock.
        until = now if lane in allowances.limited else max(until, now)
        offers.append(Share(lane, min(limit, allowances.left(lane)), head.ready_at, until))
    return offers


def _claim(
    session: Session,
    runs: list[Run],
    request: ClaimRequest,
    tenants: dict[str, Tenant],
    allowances: Allowances,
    present: Present,
    claimed: Claimed,
) -> None:
    streams = [run.job_stream for run in runs]
    # Read after the runs are locked: an edit locks them too, so it is either seen or still to come.
    jobs = session.jobs.read_with_payloads(set(streams), _MAX_BYTES)
    entropy = secrets.token_hex(_SECRET_DIGITS // 2 * len(runs))
    events: list[AttemptClaimed] = []
    budget = _MAX_BYTES
    for number, (run, stream) in enumerate(zip(runs, streams, strict=True)):
        claimed.yielded.add(lane := lane_of(run))
        job, payload = jobs.get(stream, (None, None))
        target = job and new_runs.target_of(run, job)
        if not job or not target or reconciling.must_be_reconciled_first(run, job, present):
            claimed.unreconciled.append(run)
            continue
        payload = run.notice or payload
        if payload is None or len(payload) > max(budget, _MAX_BYTES // MAX_RUNS):
            continue
        claimants = request.demands[lane].claimants
        is_limited = lane in allowances.limited
        if not claimants or (is_limited and not allowances.left(lane)):
            continue
        budget -= len(payload)
        start_by = run.start_by
        if permit := allowances.take(lane) if is_limited else None:
            permit_ends = present.now + PERMIT_LASTS
            start_by = min(start_by or permit_ends, permit_ends)
        claimant = claimants[0]
        claimant.capacity -= 1
        if not claimant.capacity:
            claimants.popleft()
        secret = entropy[number * _SECRET_DIGITS : (number + 1) * _SECRET_DIGITS]
        event = attempting.claim(run, job, claimant.holder, secret, present.now)
        events.append(event)
        assert event.run.attempt
        tenant = tenants[run.tenant]
        dispatch = Dispatch(
            run.tenant,
            run.job_id,
            run.id,
            event.run.attempt.number,
            token_of(event.run),
            run.scheduled_at,
            event.run.attempt.started_at,
            job.definition.timeout,
            target,
            payload,
            tenant.signing_secrets(present.now),
            start_by,
            run.ready_at,
            job.definition.overlap != "allow" or is_limited,
            "at_least_once" if run.notice else job.definition.delivery,
            "allow" if run.notice else job.definition.overlap,
            permit,
        )
        claimed.dispatches.append((claimant, dispatch))
    won = session.append(events)
    if len(won) < len(events):
        ids = {event.originator_id for event in won}
        claimed.dispatches = [pair for pair in claimed.dispatches if pair[1].run_id in ids]
