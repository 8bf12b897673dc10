"""Builds the notices that go to a job's `on_failure.notify` target."""

from typing import Literal, TypeAlias, assert_never

from msgspec import json

from domain.job.job import Job
from domain.job_runs import new_runs
from domain.job_runs.locked_job import LockedJob
from domain.run.events import RunStaged
from domain.run.public import public_form
from domain.run.run import Run
from domain.schedule.wording.phrases import duration
from domain.times import Instant, format_instant

NoticeEvent: TypeAlias = Literal["failed", "late", "recovered", "paused"]


def notify(locked_job: LockedJob, event: NoticeEvent, run: Run, now: Instant) -> None:
    """Stages a notice about `run` for the job's `on_failure.notify` target, if it has one.

    A run that ends both a streak of failures and a spell of lateness gives one `recovered`.
    """
    job = locked_job.job
    if target := job.definition.notify:
        payload = {
            "event": event,
            "text": f"Job {job.id} of tenant {job.tenant} {_predicate(event, run, job)}.",
            "labels": job.definition.labels,
            "run": public_form(run),
        }
        cause = f"{run.id}/{run.version}/{event}"
        notice = new_runs.notice(job, target, json.encode(payload), cause, now)
        if notice.id not in locked_job.runs:
            locked_job.record(RunStaged(notice))


def _predicate(event: NoticeEvent, run: Run, job: Job) -> str:
    """Says what happened to the job.

    It quotes no error, label or description, since a chat service would take those as markup.
    """
    the_run = f"its run that was due at {format_instant(run.due_at)}"
    match event:
        case "failed":
            return f"is failing: {the_run} failed"
        case "late":
            return f"is late: {the_run} {_how_late(run, job)}"
        case "recovered":
            return f"has recovered: {the_run} succeeded"
        case "paused":
            return "is paused, because its runs keep failing"
        case _:
            assert_never(event)


def _how_late(run: Run, job: Job) -> str:
    if run.skip_reason == "missed":
        return "was missed in an outage of the scheduler, and is skipped"
    if run.skip_reason == "expired":
        return "expired before it could start, and is skipped"
    return f"did not start within {duration(job.definition.late_after or 0)}"
