"""What a tenant's runs need when it changes cells, since leases and outages stay behind."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from commands.locked_jobs import LockedJobs
from commands.ports import Session
from domain.job_runs import planning, reconciling, stretches
from domain.job_runs.catch_up import Present, is_missed, may_have_missed
from domain.run.events import RunRevised
from domain.run.run import Run, streams_of

# Lease ids begin at 1. What a worker has in hand needs no node's lease.
_NO_LEASE = 0


def settle_outages(session: Session, runs: Sequence[Run], there: Present) -> None:
    """Apply this cell's outages to waiting runs, and spare them those of the cell they go to.

    So too for the occurrences of their jobs that have no runs yet.
    """
    locked_jobs = LockedJobs.lock(session, streams_of(runs))
    for id, locked_job in locked_jobs.lock_runs(runs).items():
        run, job = locked_job.runs[id], locked_job.job
        if (
            not run.stretch
            and is_missed(run, job, there)
            and not is_missed(run, job, locked_jobs.present)
        ):
            locked_job.revise(replace(run, missable=False))
    for locked_job in locked_jobs:
        job, at = locked_job.job, locked_job.cursor.next_at
        cells = (locked_jobs.present, there)
        if at and any(may_have_missed(job, at + job.jitter_offset, cell) for cell in cells):
            planning.move_due_to_stretch(locked_job, locked_jobs.now)
            reconciling.stage_new_runs(locked_job, {})
        for run in stretches.loaded_stretches(locked_job):
            stretches.apply_outages(locked_job, run, locked_jobs.present)
    locked_jobs.save()


def node_lease(run: Run) -> int | None:
    """The lease of the node that is sending the run's attempt, if one is."""
    return run.claim.lease if run.claim and run.claim.worker_lease is None else None


def adopt_attempts(session: Session, runs: Sequence[Run], leases: Mapping[int, int]) -> None:
    """`leases` gives, for each node's lease in the former cell, the one that stands for it here."""
    events = []
    for run in runs:
        if run.claim and run.claim.lease:
            lease = leases[run.claim.lease] if node_lease(run) else _NO_LEASE
            claim = replace(run.claim, lease=lease)
            events.append(RunRevised(replace(run, version=run.version + 1, claim=claim)))
    session.append_all(events)
