"""Applies the catch-up policy to a tenant's overdue runs before it moves.

Each cell records its own outages, and they are not copied. So whether an occurrence was missed is
decided while the tenant is still in its old cell.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from commands.locked_jobs import LockedJobs
from commands.ports import Session
from domain.job_runs import planning, reconciling, stretches
from domain.job_runs.catch_up import Present, is_missed, may_have_missed
from domain.run.run import Run, streams_of


def reconcile(session: Session, runs: Sequence[Run], target: Present) -> None:
    """Applies this cell's outages to the waiting runs, and exempts them from those of `target`.

    It does the same for the overdue occurrences of their jobs that have no runs yet.
    """
    locked_jobs = LockedJobs.lock(session, streams_of(runs))
    for id, locked_job in locked_jobs.lock_runs(runs).items():
        run, job = locked_job.runs[id], locked_job.job
        if (
            not run.stretch
            and is_missed(run, job, target)
            and not is_missed(run, job, locked_jobs.present)
        ):
            locked_job.revise(replace(run, missable=False))
    for locked_job in locked_jobs:
        job, at = locked_job.job, locked_job.cursor.next_at
        cells = (locked_jobs.present, target)
        if at and any(may_have_missed(job, at + job.jitter_offset, cell) for cell in cells):
            planning.move_due_to_stretch(locked_job, locked_jobs.now)
            reconciling.stage_new_runs(locked_job, {})
        for run in stretches.loaded_stretches(locked_job):
            stretches.apply_outages(locked_job, run, locked_jobs.present)
    locked_jobs.save()
