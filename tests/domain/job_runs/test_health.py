import json

import pytest

from domain.job import lifecycle
from domain.job.definition import OnFailure
from domain.job.retry import RetryPolicy
from domain.job_runs import changing
from domain.run.attempt import Result
from tests.support.builders import a_job, at, change, claimed, ending, locked, reconcile, triggered
from tests.support.stepped import FAILED, QUEUE, SUCCEEDED, after, every, seconds

CANCELLED = Result("cancelled")


def job_with(on_failure, schedule=None, attempts=1):
    job = a_job(schedule or every(3600), on_failure=on_failure, retry=RetryPolicy(attempts))
    return locked(job)


def end_runs(job, *results):
    """Triggers a run for each result, and ends its first attempt with that result."""
    for result in results:
        second = max((seconds(run.due_at) for run in job.runs.values()), default=0) + 2
        job.record(ending(job.job, claimed(job.job, triggered(job.job, second)), result))
        reconcile(job, second + 1)
        changing.pause_for_failures(job, at(second + 1))
    return job


def notices(job):
    return [json.loads(run.notice)["event"] for run in job.runs.values() if run.notice]


@pytest.mark.parametrize(
    ("results", "sent"),
    [
        ([SUCCEEDED, SUCCEEDED], []),
        ([FAILED, FAILED], ["failed"]),
        ([FAILED, SUCCEEDED, SUCCEEDED, FAILED], ["failed", "recovered", "failed"]),
        ([CANCELLED, FAILED, CANCELLED, FAILED], ["failed"]),
    ],
)
def test_a_notice_is_sent_only_when_the_jobs_health_changes(results, sent):
    assert notices(end_runs(job_with(OnFailure(QUEUE)), *results)) == sent


def test_a_notice_goes_to_the_notify_target_and_describes_the_run():
    failed, notice = end_runs(job_with(OnFailure(QUEUE)), FAILED).runs.values()
    described = json.loads(notice.notice)["run"]
    assert (notice.trigger, notice.queue) == ("notification", "work")
    assert (described["id"], described["status"], described["error"]) == (failed.id, "failed", "no")


def test_a_failed_attempt_that_will_be_retried_does_not_count():
    job = end_runs(job_with(OnFailure(QUEUE), attempts=2), FAILED)
    assert (job.cursor.streak, notices(job)) == (0, [])


def test_a_notices_own_failure_does_not_count():
    job = end_runs(job_with(OnFailure(QUEUE)), FAILED)
    _, notice = job.runs.values()
    job.record(ending(job.job, claimed(job.job, notice), Result("failed", retry=False)))
    assert (reconcile(job, 9).cursor.streak, notices(job)) == (1, ["failed"])


def test_failures_count_even_while_the_job_has_no_on_failure():
    assert end_runs(job_with(None), FAILED, FAILED).cursor.streak == 2


def test_only_failures_in_a_row_pause_the_job():
    job = end_runs(job_with(OnFailure(QUEUE, pause_after=2)), FAILED, SUCCEEDED, FAILED)
    assert job.job.status == "active"
    end_runs(job, FAILED)
    assert (job.job.status, job.job.paused_reason) == ("paused", "failures")
    assert notices(job)[-1] == "paused"


def test_a_one_off_is_not_paused():
    assert end_runs(job_with(OnFailure(pause_after=1), after(3600)), FAILED).job.status == "active"


@pytest.mark.parametrize(("result", "sent"), [(FAILED, []), (SUCCEEDED, ["recovered"])])
def test_a_resume_restarts_the_count_but_the_job_is_failing_until_a_run_succeeds(result, sent):
    job = end_runs(job_with(OnFailure(QUEUE, pause_after=2)), FAILED, FAILED)
    end_runs(change(job, lifecycle.resume(job.job, at(7))), result)
    assert (job.job.status, notices(job)) == ("active", ["failed", "paused", *sent])
