import pytest
from msgspec.structs import replace

from domain.errors import WrongState
from domain.job.retry import RetryPolicy
from domain.job_runs import new_runs
from domain.run import lifecycle
from domain.times import MINUTE
from tests.support.builders import a_job, at, attempted, claimed, waiting
from tests.support.stepped import FAILED, SUCCEEDED

JOB = a_job(retry=RetryPolicy(max_attempts=2))
RUN = waiting(JOB, 10)
RETRYING = attempted(JOB, RUN, FAILED)
DEAD_LETTER = attempted(JOB, RETRYING, FAILED)


def test_an_occurrence_gets_a_second_run_only_if_its_first_was_withdrawn():
    assert lifecycle.stage(RUN, None).run == RUN
    assert lifecycle.stage(RUN, RUN) is None
    assert lifecycle.stage(RUN, DEAD_LETTER) is None
    assert lifecycle.stage(RUN, lifecycle.withdraw(RUN, at(5)).run).run == replace(RUN, version=3)


def test_a_run_that_was_counted_as_late_is_still_late_when_it_is_staged_again():
    former = lifecycle.withdraw(replace(RUN, timeliness="late"), at(5)).run
    assert lifecycle.stage(RUN, former).run.timeliness == "late"
    of_a_new_job = replace(RUN, job_created_at=at(6))
    assert lifecycle.stage(of_a_new_job, former).run.timeliness is None


def test_an_expired_run_is_skipped_if_it_never_started_and_otherwise_fails():
    skipped, failed = (lifecycle.expire(run, at(99)).run for run in (RUN, RETRYING))
    assert (skipped.status, skipped.skip_reason) == ("skipped", "expired")
    assert (failed.status, failed.skip_reason) == ("failed", None)


@pytest.mark.parametrize("run", [RUN, RETRYING], ids=["waiting", "retrying"])
def test_a_run_that_is_not_running_is_cancelled_at_once(run):
    cancelled = lifecycle.cancel(run, at(15)).run
    assert (cancelled.status, cancelled.ended_at) == ("cancelled", at(15))


def test_a_running_attempt_is_asked_once_to_stop():
    asked = lifecycle.cancel(claimed(JOB, RUN), at(15)).run
    assert (asked.status, asked.cancel_requested) == ("running", True)
    assert lifecycle.cancel(asked, at(16)) is None


def test_an_ended_run_cannot_be_cancelled():
    with pytest.raises(WrongState, match="it is failed"):
        lifecycle.cancel(DEAD_LETTER, at(99))


def test_a_cancelled_stretch_counts_its_occurrences_and_cannot_be_retried():
    run = lifecycle.cancel(new_runs.stretch(JOB, at(10), at(55), at(60)), at(56)).run
    assert (run.status, run.occurrences, run.stretch) == ("cancelled", 5, None)
    with pytest.raises(WrongState, match="backfill"):
        lifecycle.retry(run, JOB.definition, at(57))


def test_a_retried_dead_letter_gets_all_its_attempts_again_in_the_background():
    run = lifecycle.retry(DEAD_LETTER, JOB.definition, at(99)).run
    assert (run.id, run.status, run.ready_at, run.background) == (RUN.id, "retrying", at(99), True)
    third = attempted(JOB, run, FAILED)
    assert (third.attempt.number, third.status) == (3, "retrying")
    assert attempted(JOB, third, FAILED).status == "failed"


def test_a_run_that_was_cancelled_early_is_retried_no_sooner_than_it_is_due():
    run = lifecycle.retry(lifecycle.cancel(RUN, at(1)).run, JOB.definition, at(2)).run
    assert (run.status, run.ready_at) == ("waiting", at(10))


@pytest.mark.parametrize("run", [RUN, RETRYING, attempted(JOB, RUN, SUCCEEDED)], ids=repr)
def test_only_a_failed_or_cancelled_run_can_be_retried(run):
    with pytest.raises(WrongState, match=f"this one is {run.status}"):
        lifecycle.retry(run, JOB.definition, at(99))


def test_an_expired_run_cannot_be_retried():
    definition = replace(JOB.definition, expires_after=MINUTE)
    assert lifecycle.retry(DEAD_LETTER, definition, at(70)).run.is_open
    with pytest.raises(WrongState, match="expired at 2027-01-15T00:01:10"):
        lifecycle.retry(DEAD_LETTER, definition, at(70) + 1)
