"""The sweeper applies a job's change to the open runs that were too many for one transaction."""

from collections.abc import Mapping
from functools import partial

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.runs.revocation import revoke_job_claims
from commands.transactions import transact
from domain.job.job import Job

_MAX_JOBS = 20
_MAX_RUNS = 1000


class Sweeper:
    """Runs the sweeper's passes in one cell. Each pass serves one tenant, round-robin."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_tenant = ""

    def sweep(self) -> bool:
        """Runs one pass. Returns whether more may be waiting."""
        with self._store.session() as session:
            next_tenant = session.sweeps.next_tenant
            tenant = next_tenant(self._last_tenant) or (self._last_tenant and next_tenant(""))
            self._last_tenant = tenant or ""
            if not tenant:
                return False
            sweeps = session.sweeps.due(tenant, _MAX_JOBS)
            jobs = session.jobs.read(sweeps)
        changed = [job for stream, job in jobs.items() if job.version != sweeps[stream].job_version]
        revoke_job_claims(self._store, changed)
        return transact(self._store, partial(_sweep, streams=list(sweeps), checked=jobs))


def _sweep(session: Session, streams: list[str], checked: Mapping[str, Job]) -> bool:
    """Reconciles the next page of the jobs' runs. Returns whether it could lock any of the jobs.

    `checked` has each job as it was when its undispatched claims were revoked.
    """
    locked_jobs = LockedJobs.lock_available(session, streams)
    locked = [locked_job.job for locked_job in locked_jobs if locked_job.job.stream in checked]
    runs, places = session.sweeps.lock_pages([job.stream for job in locked], _MAX_RUNS)
    locked_jobs.load(runs)
    for job in locked:
        locked_jobs.note_swept(job, places.get(job.stream), checked[job.stream].version)
    locked_jobs.save()
    return any(map(locked_jobs.has_locked, streams))
