import pytest
from msgspec.structs import replace

from domain.errors import WrongState
from domain.job.retry import RetryPolicy
from domain.job_runs import new_runs
from domain.run import attempting, lifecycle
from domain.run.attempt import Result
from domain.times import MINUTE, SECOND
from tests.support.builders import PROCESS, WORKER, a_job, at, attempted, claimed, ending, waiting
from tests.support.stepped import FAILED, HOOK, SUCCEEDED

JOB = a_job(timeout=MINUTE)
RUN = waiting(JOB, 10)
TIMED_OUT = Result("timed_out", unknown=True)


def attempts_until_it_ends(job, result, run=None):
    run = run or waiting(job)
    while run.is_open:
        run = attempted(job, run, result)
    assert run.status == "failed"
    return run.attempt.number


@pytest.mark.parametrize(("claimed_at", "starts_at"), [(4, 10), (12, 12)])
def test_an_attempt_starts_no_sooner_than_its_run_is_due(claimed_at, starts_at):
    run = attempting.claim(RUN, JOB, PROCESS, "5ec2e7", at(claimed_at)).run
    assert (run.status, run.attempt.number, run.attempt.holder) == ("running", 1, "node")
    assert (run.attempt.started_at, run.claim.deadline) == (at(starts_at), at(starts_at + 60))


@pytest.mark.parametrize(
    "run",
    [claimed(JOB, RUN), attempted(JOB, RUN, SUCCEEDED), replace(RUN, waits_for="resume")],
    ids=["running", "ended", "paused"],
)
def test_a_run_that_may_not_start_cannot_be_claimed(run):
    with pytest.raises(WrongState):
        claimed(JOB, run)


@pytest.mark.parametrize("before", [RUN, attempted(JOB, RUN, FAILED)], ids=["first", "retry"])
def test_a_revoked_claim_uses_no_attempt(before):
    revoked = attempting.revoke(claimed(JOB, before), at(5)).run
    assert revoked == replace(before, version=before.version + 2, secret=None)


def test_a_revoked_run_can_be_kept_from_the_next_claim_for_a_while():
    assert attempting.revoke(claimed(JOB, RUN), at(11), not_before=at(12)).run.ready_at == at(12)


def test_a_cancel_takes_effect_when_the_claim_is_revoked():
    asked = lifecycle.cancel(claimed(JOB, RUN), at(5)).run
    run = attempting.revoke(asked, at(6)).run
    assert (run.status, run.attempt, run.ended_at) == ("cancelled", None, at(6))


def test_a_claim_is_undispatched_until_the_watermark_reaches_its_start():
    run = claimed(JOB, RUN)
    assert attempting.is_undispatched(run, at(10) - 1)
    assert not attempting.is_undispatched(run, at(10))
    assert not attempting.is_undispatched(RUN, 0)


@pytest.mark.parametrize(
    ("owner", "watermark", "is_orphaned"),
    [(PROCESS, 9, True), (PROCESS, 10, True), (WORKER, 9, True), (WORKER, 10, False)],
)
def test_only_an_attempt_that_a_worker_got_outlives_its_process(owner, watermark, is_orphaned):
    run = claimed(JOB, RUN, owner)
    assert attempting.is_orphaned(run, owner.lease, at(watermark)) == is_orphaned
    assert not attempting.is_orphaned(run, owner.lease + 1, at(watermark))


def test_an_accepted_attempt_needs_no_lease_and_times_out_from_its_real_start():
    run = attempting.accept(claimed(JOB, RUN), Result("succeeded", http_status=202), at(12)).run
    assert not attempting.is_orphaned(run, PROCESS.lease, at(12))
    assert (run.status, run.started_at, run.review_at) == ("running", at(12), at(72))
    assert attempting.result_of_expired_claim(run, at(72)).outcome == "timed_out"
    assert ending(JOB, run, SUCCEEDED).run.attempt.http_status == 202


def test_heartbeats_extend_a_workers_claim_up_to_its_timeout():
    run = claimed(JOB, RUN, WORKER)
    assert run.review_at == at(10 + 15 + 1)
    assert attempting.renewed_until(run, at(20)) == at(35)
    assert attempting.renewed_until(run, at(65)) == at(70)
    assert attempting.renewed_until(claimed(JOB, RUN), at(20)) is None


@pytest.mark.parametrize(
    ("owner", "second", "outcome"),
    [(WORKER, 26, "lost"), (WORKER, 70, "timed_out"), (PROCESS, 130, "lost")],
)
def test_an_expired_claim_is_lost_unless_a_worker_kept_it_to_its_timeout(owner, second, outcome):
    run = claimed(JOB, RUN, owner)
    assert attempting.result_of_expired_claim(run, at(second)).outcome == outcome


def test_a_failure_is_retried_after_the_backoff():
    run = attempted(JOB, RUN, FAILED, took=2)
    assert (run.status, run.ready_at, run.ended_at) == ("retrying", at(10 + 2 + 10), None)
    assert attempted(JOB, run, FAILED, took=2).ready_at == at(22 + 2 + 20)


def test_the_duration_of_a_run_leaves_out_the_waits_between_its_attempts():
    run = attempted(JOB, attempted(JOB, RUN, FAILED, took=2), SUCCEEDED, took=3)
    assert (run.status, run.started_at, run.ended_at) == ("succeeded", at(10), at(25))
    assert run.duration == 5 * SECOND


@pytest.mark.parametrize(
    ("result", "settings", "attempts"),
    [
        (FAILED, {}, 6),
        (TIMED_OUT, {"retry": RetryPolicy(max_attempts=3)}, 3),
        (Result("failed", retry=False), {}, 1),
        (Result("failed", http_status=410), {"retry": RetryPolicy(give_up_on=(410,))}, 1),
        (Result("failed", http_status=500), {"retry": RetryPolicy(give_up_on=(410,))}, 6),
        (attempting.LOST, {"retry": RetryPolicy(max_attempts=1)}, 5),
        (attempting.LOST, {"delivery": "at_most_once"}, 1),
        (TIMED_OUT, {"delivery": "at_most_once"}, 1),
        (FAILED, {"delivery": "at_most_once"}, 6),
        # The second attempt would start 11 seconds after the run was due.
        (FAILED, {"expires_after": 11 * SECOND}, 2),
        (FAILED, {"expires_after": 11 * SECOND - 1}, 1),
    ],
)
def test_how_many_attempts_a_run_gets(result, settings, attempts):
    assert attempts_until_it_ends(a_job(**settings), result) == attempts


def test_a_lost_attempt_is_followed_at_once_and_is_no_failure():
    run = attempted(JOB, RUN, attempting.LOST)
    assert (run.status, run.ready_at, run.losses, run.failures) == ("retrying", at(11), 1, 0)


def test_a_notice_has_the_default_policies_and_not_its_jobs():
    job = a_job(retry=RetryPolicy(1), delivery="at_most_once", expires_after=SECOND)
    notice = new_runs.notice(job, HOOK, b"{}", "cause", at(1))
    assert attempts_until_it_ends(job, TIMED_OUT, notice) == 6


def test_a_run_whose_job_was_deleted_is_not_retried():
    event = attempting.end(
        claimed(JOB, RUN), FAILED, None, started_at=None, ended_at=at(11), jitter=0
    )
    assert event.run.status == "failed"


@pytest.mark.parametrize(("result", "status"), [(FAILED, "cancelled"), (SUCCEEDED, "succeeded")])
def test_a_cancelled_attempt_ends_its_run_unless_the_work_was_done_first(result, status):
    asked = lifecycle.cancel(claimed(JOB, RUN), at(10)).run
    assert ending(JOB, asked, result).run.status == status


def test_reported_times_cannot_lie_before_the_claimed_start():
    event = attempting.end(
        claimed(JOB, RUN), SUCCEEDED, JOB.definition, started_at=at(1), ended_at=at(2), jitter=0
    )
    assert (event.run.attempt.started_at, event.run.attempt.ended_at) == (at(10), at(10))


def test_late_output_is_kept_once_and_only_for_the_latest_attempt_if_it_had_no_report():
    lost = attempted(JOB, RUN, attempting.LOST)
    kept = attempting.add_late_output(lost, 1, "step 1").run
    assert (kept.status, kept.attempt.output) == ("retrying", "step 1")
    assert attempting.add_late_output(kept, 1, "again") is None
    assert attempting.add_late_output(claimed(JOB, lost), 1, "superseded") is None
    assert attempting.add_late_output(attempted(JOB, RUN, FAILED), 1, "reported") is None
