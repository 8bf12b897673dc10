"""Builds jobs and runs in memory, for tests of the pure rules. Times are seconds from START."""

from domain.job import lifecycle
from domain.job.definition import Definition
from domain.job_runs import changing, new_runs, reconciling
from domain.job_runs.catch_up import Outage, Present
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.run import attempting
from domain.times import SECOND
from tests.support.stepped import HOOK, RETENTION, START, every, seconds

PROCESS = attempting.ClaimOwner("node", lease=1)
WORKER = attempting.ClaimOwner("worker", lease=1, worker_lease=15 * SECOND)


def at(second):
    return START + round(second * SECOND)


def present(second, *outages):
    """Each outage is the seconds at which it began and ended."""
    return Present(at(second), tuple(Outage(at(began), at(ended)) for began, ended in outages))


def draft(schedule=None, target=HOOK, payload=b"1", **definition):
    return lifecycle.Draft(Definition(schedule or every(10), target, **definition), payload)


def creation(*args, second=0, paused=False, deleted=None, **definition):
    return lifecycle.create(
        "acme",
        "job",
        draft(*args, **definition),
        paused=paused,
        deleted=deleted,
        now=at(second),
        retention=RETENTION,
    )


def a_job(*args, **definition):
    """By default it is created at START, and calls a webhook every ten seconds."""
    return creation(*args, **definition).job


def edit(job, second, *args, **definition):
    return lifecycle.redefine(job, draft(*args, **definition), at(second), RETENTION)


def waiting(job, second=10):
    """Returns the run of the job's occurrence at that second."""
    time = at(second)
    return new_runs.occurrence(job, time, time + job.jitter_offset, job.timetable.next_after(time))


def triggered(job, second):
    return new_runs.triggered(job, "request", None, at(second))


def claimed(job, run, owner=PROCESS):
    """Claims the run ahead, so that its attempt starts at its `ready_at`."""
    return attempting.claim(run, job, owner, "5ec2e7", START).run


def ending(job, run, result, took=1):
    ended_at = run.attempt.started_at + took * SECOND
    return attempting.end(run, result, job.definition, started_at=None, ended_at=ended_at, jitter=0)


def attempted(job, run, result, took=1):
    """Returns the run after its next attempt has ended with that result."""
    return ending(job, claimed(job, run), result, took).run


def locked(job, *runs, next_second=None):
    """The cursor is at `next_second`, or else at the job's first occurrence."""
    next_at = job.first_occurrence() if next_second is None else at(next_second)
    locked_job = LockedJob(job, Cursor(next_at))
    locked_job.runs = {run.id: run for run in runs}
    return locked_job


def reconcile(locked_job, second, *outages):
    """Stages the new runs and reconciles, as every transaction on a job does at its end."""
    reconciling.stage_new_runs(locked_job, {})
    reconciling.reconcile(locked_job, present(second, *outages))
    return locked_job


def change(locked_job, event):
    changing.change(locked_job, event, event.job.updated_at)
    return reconcile(locked_job, seconds(event.job.updated_at))


def times(runs):
    return [seconds(run.scheduled_at) for run in runs]


def states(locked_job):
    """Returns, by its second, why each run was skipped, what it waits for, or else its status."""
    return {
        seconds(run.scheduled_at): run.why_skipped or run.waits_for or run.status
        for run in locked_job.runs.values()
        if run.status != "withdrawn" and not run.notice
    }
