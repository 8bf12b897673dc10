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
from domain.job.definition import Payload
from domain.job.job import Job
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
# A lane that its limits block keeps its heads unchanged for this long. A new head would wake the
# lane in every other process, whose claims would then wake it here again.
_KEEP_HEADS: Duration = 10 * SECOND


class LeaseLost(Exception):
    """The process's lease has expired, so none of its claims is valid any more."""


class Claimant(Struct, eq=False):
    """A process or worker that runs are claimed for. Each run lowers its `capacity` by one."""

    holder: ClaimOwner
    capacity: int


class Demand(NamedTuple):
    """The claimants that want a lane's runs, in order. Several lanes may share one deque."""

    head: Head
    claimants: deque[Claimant]
    # Runs that are ready by this time are claimed, as well as those that are due.
    until: Instant = 0


class ClaimRequest(NamedTuple):
    """The input of a claim transaction."""

    # The id of the process's lease. Claims for workers are made under it too.
    lease: int
    # The lanes, in the order in which they are to be served.
    demands: Mapping[Lane, Demand]
    limit: int = MAX_RUNS


class Claimed(Struct):
    """The result of a claim transaction.

    The caller creates it and `claim` fills it in, so that the caller knows what to relinquish even
    if the reply to the commit is lost.
    """

    dispatches: list[tuple[Claimant, Dispatch]] = []
    # The runs that were not claimed, because their job must be reconciled first.
    unreconciled: list[Run] = []
    # The lanes that the claim reached, with their new heads, or None if they are now empty.
    served: dict[Lane, Head | None] = {}
    # The lanes in which the claim found at least one run.
    yielded: set[Lane] = set()
    # The lanes that a limit keeps from starting more.
    blocked: dict[Lane, Wait] = {}
    # Postgres's time in the transaction.
    now: Instant = 0


def claim(store: Store, request: ClaimRequest, claimed: Claimed) -> None:
    """Claims up to `request.limit` runs in one transaction, with an equal share for each tenant.

    Runs that another transaction has locked are skipped. The result is written to `claimed`.
    Raises LeaseLost if the process's lease has expired.
    """
    with store.transaction() as session:
        if not session.leases.lock_if_live(request.lease):
            raise LeaseLost
        present = session.present()
        claimed.now = present.now
        names = {lane.tenant for lane in request.demands}.difference(session.fence.shut)
        tenants = session.tenants.read(names)
        allowances = Allowances(session, tenants, request.demands, request.limit, present.now)
        offers = _offers(request, tenants, allowances, present.now)
        pick = partial(session.runs.pick, lock=True)
        runs, served = take_fairly(offers, request.limit, pick, lane_of)
        if allowances.limited and (groups := run_order.competing_lanes(offers, tenants)):
            # If the claim is full, a lane may have unread runs that outrank another lane's.
            further = MAX_RUNS if len(runs) == request.limit else 0
            runs, claimed.yielded = run_order.in_priority_order(runs, groups, further, pick)
        _claim(session, runs, request, tenants, allowances, present, claimed)
        heads = {lane: request.demands[lane].head for lane in served}
        if allowances.limited:
            claimed.blocked = allowances.save()
            for lane in allowances.limited.keys() & heads.keys() - claimed.yielded:
                if not allowances.left(lane) and heads[lane].turn_at > present.now - _KEEP_HEADS:
                    claimed.served[lane] = heads.pop(lane)
        session.heads.rotate(heads)
        claimed.served |= dict.fromkeys(heads) | session.heads.current(heads)


def _offers(
    request: ClaimRequest, tenants: dict[str, Tenant], allowances: Allowances, now: Instant
) -> list[Share]:
    """Returns how many runs each lane may contribute, and from which span of time."""
    offers = []
    for lane, (head, claimants, until) in request.demands.items():
        limit = sum(claimant.capacity for claimant in claimants) if lane.tenant in tenants else 0
        # Limits are counted under a lock at the time of the claim, so limited runs must be due.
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
    """Assigns the locked runs to claimants, and appends an `AttemptClaimed` event for each."""
    streams = [run.job_stream for run in runs]
    # An edit locks the runs too. So by reading the jobs now, the claim sees every earlier edit.
    jobs = session.jobs.read_with_payloads(set(streams), _MAX_BYTES)
    own_payloads = _own_payloads(session, runs)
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
        if run.payload_size is not None:
            payload = own_payloads.get(run.id)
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
            run.trigger,
            job.definition.labels,
            new_runs.traceparent_of(run, job),
            calendar=_calendar_of(job),
        )
        claimed.dispatches.append((claimant, dispatch))
    won = session.append(events)
    if len(won) < len(events):
        ids = {event.originator_id for event in won}
        claimed.dispatches = [pair for pair in claimed.dispatches if pair[1].run_id in ids]


def _calendar_of(job: Job) -> tuple[str, int] | None:
    if job.calendar is None or not job.calendar.versions:
        return None
    latest = job.calendar.versions[-1]
    return latest.stream, latest.version


def _own_payloads(session: Session, runs: list[Run]) -> dict[str, Payload]:
    """Loads the payloads that triggers gave these runs, as far as the limit on bytes allows."""
    ids, budget = [], _MAX_BYTES
    for run in runs:
        if run.payload_size and run.payload_size <= max(budget, _MAX_BYTES // MAX_RUNS):
            ids.append(run.id)
            budget -= run.payload_size
    payloads = session.repository.own_payloads(ids)
    if unreadable := [id for id in ids if id not in payloads]:
        session.runs.postpone_unreadable(unreadable)
    return payloads
