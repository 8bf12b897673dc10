"""Claiming runs, up to a few seconds ahead, for a node or for the workers that wait at it."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from commands.dispatch.dispatch import Dispatch
from commands.fairness import take_fairly
from commands.ports import Session, Share, Store
from domain.agenda import new_runs, settling
from domain.agenda.catch_up import Present
from domain.run import attempting
from domain.run.attempting import Holder
from domain.run.events import AttemptClaimed
from domain.run.run import Run
from domain.run.token import token_of
from domain.tenant import Tenant
from domain.times import SECOND, Duration, Instant

AHEAD: Duration = 8 * SECOND
# Releases and other tenants' runs wait for the claim in progress, so it must be short.
MOST_RUNS = 400
_MOST_BYTES = 8 << 20
_SECRET_DIGITS = 24


class LeaseLost(Exception):
    """The node's lease has run out, and with it every claim under it."""


class Order(Struct, frozen=True):
    lane: str
    # Each holder, with the number of runs it has room for. All are under one lease.
    holders: Sequence[tuple[Holder, int]]
    # None claims only what is due.
    until: Instant | None = None
    tenant: str | None = None
    but: Collection[str] = ()


class Claimed(Struct):
    """The caller makes it, so that it knows what to give back if the commit's reply is lost."""

    # Each with the position of its holder in the order.
    dispatches: list[tuple[int, Dispatch]] = []
    # Runs that were passed over, because they must be settled first.
    unsettled: list[Run] = []


def claim(store: Store, order: Order, claimed: Claimed) -> None:
    with store.transaction() as session:
        if not session.leases.keep(order.holders[0][0].lease):
            raise LeaseLost
        present = session.present()
        until = max(order.until or 0, present.now)
        room = min(sum(room for _, room in order.holders), MOST_RUNS)
        names = session.heads.tenants(order.lane, until, 2 * room + 30, order.tenant, order.but)
        tenants = session.tenants.read(names)
        rates = session.tenants.lock_rates([n for n, t in tenants.items() if t.limits.any])
        offers = _offers(session, [tenants[name] for name in names], rates, room, until, present)
        runs, served = take_fairly(
            offers,
            room,
            lambda shares, most: session.runs.pick(order.lane, shares, most, lock=True),
            attrgetter("tenant"),
        )
        _claim(session, runs, order, tenants, present, claimed)
        session.heads.pass_turn(order.lane, served)
        if rates:
            started = Counter(dispatch.tenant for _, dispatch in claimed.dispatches)
            session.tenants.set_rates(
                {
                    name: tenants[name].limits.next_start_at(rate, started[name], present.now)
                    for name, rate in rates.items()
                    if started[name]
                }
            )


def _offers(
    session: Session,
    tenants: list[Tenant],
    rates: dict[str, float],
    room: int,
    until: Instant,
    present: Present,
) -> list[Share]:
    """No version check guards a limit, so runs under one are claimed when due, under a lock."""
    in_flight = session.runs.in_flight(rates)
    offers = []
    for tenant in tenants:
        name = tenant.name
        if not tenant.limits.any:
            offers.append(Share(name, room, until))
        elif name in rates:
            most = tenant.limits.allowance(room, in_flight[name], rates[name], present.now)
            offers.append(Share(name, most, present.now))
    return offers


def _claim(
    session: Session,
    runs: list[Run],
    order: Order,
    tenants: dict[str, Tenant],
    present: Present,
    claimed: Claimed,
) -> None:
    streams = [run.job_stream for run in runs]
    # Read after the runs are locked: an edit locks them too, so it is either seen or still to come.
    jobs = session.jobs.read_with_payloads(set(streams), _MOST_BYTES)
    entropy = secrets.token_hex(_SECRET_DIGITS // 2 * len(runs))
    places = _places(order)
    events: list[AttemptClaimed] = []
    budget = _MOST_BYTES
    for number, (run, stream) in enumerate(zip(runs, streams, strict=True)):
        job, payload = jobs.get(stream, (None, None))
        target = job and new_runs.target_of(run, job)
        if not job or not target or settling.must_be_settled_first(run, job, present):
            claimed.unsettled.append(run)
            continue
        payload = run.notice or payload
        if payload is None or len(payload) > max(budget, _MOST_BYTES // MOST_RUNS):
            continue
        budget -= len(payload)
        place, holder = next(places)
        secret = entropy[number * _SECRET_DIGITS : (number + 1) * _SECRET_DIGITS]
        event = attempting.claim(run, job, holder, secret, present.now)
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
            run.start_by,
            run.ready_at,
            job.definition.overlap != "allow" or tenant.limits.any,
        )
        claimed.dispatches.append((place, dispatch))
    won = session.append(events)
    if len(won) < len(events):
        ids = {event.originator_id for event in won}
        claimed.dispatches = [pair for pair in claimed.dispatches if pair[1].run_id in ids]


def _places(order: Order) -> Iterator[tuple[int, Holder]]:
    for place, (holder, room) in enumerate(order.holders):
        for _ in range(room):
            yield place, holder
