"""The reaper takes back what dead nodes held, and acts on runs whose time is up."""

from collections.abc import Sequence
from functools import partial

from commands.agendas import Agendas
from commands.outcomes import end_attempt
from commands.ports import Session, Store
from commands.transactions import chunks, transact
from domain.run import attempting
from domain.run.run import Run, streams_of
from domain.times import Duration, Instant

_CHUNK = 500


def reap_leases(store: Store) -> int:
    """One pass. Gives the number of leases that it found expired."""
    with store.session() as session:
        expired, dead = session.leases.reap()
    for lease, mark in dead.items():
        _reap(store, lease, mark)
    return expired


def follows_an_outage(store: Store, within: Duration) -> bool:
    """If so, a silent worker may have had no node to send its heartbeats and reports to."""
    with store.session() as session:
        present = session.present()
    if present.silent_since is not None:
        return True
    return any(present.now < outage.ended + within for outage in present.outages)


def review_runs(store: Store, *, running_too: bool) -> bool:
    """One pass over expired runs, silent workers and overlap. True if more is waiting."""
    with store.session() as session:
        runs = session.runs.to_review(_CHUNK, running_too=running_too)
    return bool(runs) and transact(store, partial(_review, runs=runs)) > _CHUNK // 2


def settle_runs(store: Store, runs: Sequence[Run]) -> None:
    """Settle the runs that a claim had to pass over."""

    def work(session: Session) -> None:
        agendas = Agendas.lock_free(session, streams_of(runs))
        agendas.lock_runs(runs)
        agendas.save()

    transact(store, work)


def _reap(store: Store, lease: int, mark: Instant) -> None:
    with store.session() as session:
        held = session.runs.held_under(lease)
    runs = sorted((run for run in held if _is_orphan(run, lease, mark)), key=lambda r: r.ready_at)
    done = [
        transact(store, partial(_take_over, runs=chunk, lease=lease, mark=mark))
        for chunk in chunks(runs, _CHUNK)
    ]
    if all(done):
        with store.session() as session:
            session.leases.forget(lease)


def _is_orphan(run: Run, lease: int, mark: Instant) -> bool:
    """What a node has handed to a worker is the worker's, under a lease of its own."""
    if not run.claim or not run.attempt or run.claim.lease != lease:
        return False
    return run.claim.worker_lease is None or run.attempt.started_at > mark


def _take_over(session: Session, runs: Sequence[Run], lease: int, mark: Instant) -> bool:
    agendas = Agendas.lock_free(session, streams_of(runs))
    for id, agenda in agendas.lock_runs(runs).items():
        run = agenda.runs[id]
        if not run.attempt or not _is_orphan(run, lease, mark):
            continue
        if run.attempt.started_at > mark:
            agenda.record(attempting.take_back(run, agendas.now))
        else:
            end_attempt(agenda, run, attempting.LOST, None, agendas.now)
    agendas.save()
    return all(agendas.has_locked(run.job_stream) for run in runs)


def _review(session: Session, runs: Sequence[Run]) -> int:
    agendas = Agendas.lock_free(session, streams_of(runs))
    # Locked only if the time is still up: a heartbeat may have come since.
    owners = agendas.lock_runs(runs, review_by=agendas.now)
    agendas.take_back_unreleased(agendas)
    for id, agenda in owners.items():
        run = agenda.runs[id]
        if run.claim:
            result = attempting.result_of_silence(run, agendas.now)
            end_attempt(agenda, run, result, None, agendas.now)
    agendas.save()
    return len(owners)
