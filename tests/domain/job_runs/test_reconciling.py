import pytest

from domain.job import lifecycle
from domain.job.definition import OnFailure
from domain.job_runs import new_runs, reconciling
from domain.job_runs.locked_job import LockedJob
from domain.run.attempt import Result
from domain.times import SECOND
from tests.support.builders import (
    a_job,
    at,
    attempted,
    claimed,
    edit,
    ending,
    locked,
    present,
    reconcile,
    states,
    triggered,
    waiting,
)
from tests.support.stepped import FAILED, QUEUE, SUCCEEDED, after

JOB = a_job()
RUN = waiting(JOB, 10)
DELETED = lifecycle.delete(JOB, at(11)).job


def test_runs_that_are_up_to_date_get_no_event():
    assert reconcile(locked(JOB, RUN, claimed(JOB, waiting(JOB, 20))), 25).events == []


def test_a_new_run_gets_one_event_however_many_rules_change_it():
    job = locked(a_job(paused=True, expires_after=SECOND))
    job.to_stage.append(waiting(job.job, 10))
    (event,) = reconcile(job, 5).events
    assert (event.run.version, event.run.start_by, event.run.waits_for) == (1, at(11), "resume")


def test_a_run_expires_just_after_its_last_allowed_start_which_is_when_it_is_reviewed():
    job = reconcile(locked(a_job(expires_after=5 * SECOND), RUN), 15)
    assert states(job) == {10: "waiting"}
    assert job.runs[RUN.id].review_at == at(15.001)
    assert states(reconcile(job, 15.001)) == {10: "expired"}


def test_a_retry_fails_as_soon_as_an_edit_makes_it_too_late():
    retrying = attempted(JOB, RUN, FAILED)
    edited = edit(JOB, 12, expires_after=5 * SECOND).job
    assert states(reconcile(locked(edited, retrying), 12)) == {10: "failed"}


def test_a_notice_is_cancelled_when_its_job_has_no_notify_target_any_more():
    notice = new_runs.notice(a_job(on_failure=OnFailure(QUEUE)), QUEUE, b"{}", "cause", at(1))
    assert reconcile(locked(JOB, notice), 2).runs[notice.id].status == "cancelled"


@pytest.mark.parametrize(
    ("result", "outcome"), [(SUCCEEDED, "succeeded"), (Result("failed", retry=False), "failed")]
)
def test_a_job_is_completed_while_it_has_no_occurrence_left_and_no_open_run(result, outcome):
    job = LockedJob(a_job(after(10)))
    job.to_stage.append(run := waiting(job.job, 10))
    assert reconcile(job, 10).job.status == "active"
    job.record(ending(job.job, claimed(job.job, run), result))
    assert (reconcile(job, 11).job.status, job.job.outcome) == ("completed", outcome)
    job.to_stage.append(triggered(job.job, 12))
    assert (reconcile(job, 12).job.status, job.job.outcome) == ("active", None)


def test_open_runs_that_are_not_loaded_keep_a_job_active():
    job = LockedJob(a_job(after(10)))
    job.has_more_runs = True
    assert reconcile(job, 99).job.status == "active"


def test_a_time_that_has_run_does_not_run_again():
    job = LockedJob(a_job(after(10)))
    job.to_stage.append(run := waiting(job.job, 10))
    reconciling.stage_new_runs(job, {run.id: attempted(job.job, run, SUCCEEDED)})
    assert (states(reconcile(job, 99)), job.job.outcome) == ({}, "succeeded")


@pytest.mark.parametrize(
    ("job", "must_wait"),
    [
        pytest.param(JOB, False, id="unchanged"),
        pytest.param(edit(JOB, 11, payload=b"2").job, False, id="payload"),
        pytest.param(edit(JOB, 11, target=QUEUE).job, True, id="target"),
        pytest.param(edit(JOB, 11, overlap="queue").job, True, id="overlap"),
        pytest.param(edit(JOB, 11, expires_after=SECOND).job, True, id="expiry"),
        pytest.param(lifecycle.pause(JOB, "requested", at(11)).job, True, id="paused"),
        pytest.param(DELETED, True, id="deleted"),
        pytest.param(a_job(second=11, deleted=DELETED), True, id="namesake"),
    ],
)
def test_a_claim_passes_over_a_run_exactly_until_a_change_has_reached_it(job, must_wait):
    assert reconciling.must_be_reconciled_first(RUN, job, present(12)) == must_wait
    run = reconcile(locked(job, RUN), 12).runs[RUN.id]
    assert (run != RUN) == must_wait
    if run.is_open and not run.waits_for:
        assert not reconciling.must_be_reconciled_first(run, job, present(12))


def test_a_claim_passes_over_a_run_that_has_expired_or_was_missed():
    job = reconcile(locked(a_job(expires_after=5 * SECOND), RUN), 10)
    assert not reconciling.must_be_reconciled_first(job.runs[RUN.id], job.job, present(15))
    assert reconciling.must_be_reconciled_first(job.runs[RUN.id], job.job, present(16))
    assert reconciling.must_be_reconciled_first(RUN, JOB, present(99, (5, 99)))
