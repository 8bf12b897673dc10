"""Revokes claims that were made before a change and have not been dispatched yet."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from commands.locked_jobs import LockedJobs, undispatched
from commands.ports import Session, Store
from commands.transactions import chunks, transact
from domain.job.job import Job
from domain.run.run import Run, streams_of

_CHUNK = 500


def revoke_tenant_claims(store: Store, tenant: str) -> None:
    """Revokes the tenant's claims made ahead. Call it after committing its limits or secret."""
    with store.session() as session:
        session.leases.wait_for_claims()
        ahead = session.runs.starting_after(tenant, session.present().now)
    _take_back_in_chunks(store, ahead)


def revoke_job_claims(store: Store, jobs: Collection[Job]) -> None:
    """Revokes those jobs' undispatched claims, after a change that did not lock all their runs.

    Call it after the commit, since a claim that was then in progress may have read the former job.
    """
    if jobs:
        with store.session() as session:
            session.leases.wait_for_claims()
            runs = undispatched(session, session.runs.claimed_of(jobs))
        _take_back_in_chunks(store, runs)


def claimed_in_chunks(store: Store, tenant: str) -> Iterator[Sequence[Run]]:
    """Returns all the tenant's claimed runs, soonest first, in chunks for one transaction each."""
    with store.session() as session:
        claimed = session.runs.starting_after(tenant, 0)
    return chunks(sorted(claimed, key=lambda run: run.ready_at), _CHUNK)


def revoke_claims(session: Session, runs: Sequence[Run]) -> None:
    """Revokes the undispatched claims of those runs, in the caller's transaction."""
    locked_jobs = LockedJobs.lock(session, streams_of(runs))
    locked_jobs.lock_runs(runs)
    locked_jobs.revoke_undispatched(locked_jobs)
    locked_jobs.save()


def _take_back_in_chunks(store: Store, runs: Sequence[Run]) -> None:
    for chunk in chunks(runs, _CHUNK):
        transact(store, partial(revoke_claims, runs=chunk))
