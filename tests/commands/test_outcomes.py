"""Retries, timeouts, losses, cancels and dead letters."""

import pytest

from commands.dispatch.push_delivery import AHEAD
from commands.requests import RunFilter
from commands.runs import outcomes, run_actions
from domain.errors import NotFound, WrongState
from domain.job.retry import RetryPolicy
from domain.run.attempt import Result
from domain.run.token import split_token
from domain.times import DAY, HOUR, MINUTE, SECOND
from infra.postgres.admin import working_tables
from tests.support.stepped import (
    FAILED,
    LEASE,
    QUEUE,
    START,
    SUCCEEDED,
    after,
    every,
)
from tests.support.stepped_node import WORKER_LEASE

WORK = QUEUE.queue
SILENCE = WORKER_LEASE + SECOND
ONCE = RetryPolicy(max_attempts=1)


def fail_until_dead(cell, result=FAILED):
    """Gives the waits between the attempts."""
    waits = []
    while (run := cell.history()[0]).is_open:
        if wait := run.ready_at - cell.now:
            waits.append(wait)
            assert cell.deliver(wait - 1) == []
        assert cell.report(cell.deliver(run.ready_at - cell.now), result) == [True]
    assert run.status == "failed"
    return waits


def test_retries_back_off_up_to_the_cap_and_end_in_a_dead_letter(cell):
    cell.put(after(0), retry=RetryPolicy(5, 10 * SECOND, 2.0, 50 * SECOND))
    for wait, least in zip(fail_until_dead(cell), [10, 20, 40, 50], strict=True):
        assert least * SECOND <= wait <= least * SECOND * 1.2
    assert (cell.job().status, cell.job().outcome) == ("completed", "failed")


def test_the_largest_multiplier_overflows_nothing(cell):
    cell.put(after(0), retry=RetryPolicy(100, SECOND, 1e308, HOUR))
    waits = fail_until_dead(cell)
    assert len(waits) == 99
    assert max(waits) <= 1.2 * HOUR


@pytest.mark.parametrize(("asked", "wait"), [(MINUTE, MINUTE), (10**6 * DAY, HOUR)])
def test_a_longer_retry_after_is_heeded_up_to_the_cap(cell, asked, wait):
    cell.put(after(0), retry=RetryPolicy(2))
    assert fail_until_dead(cell, Result("failed", retry_after=asked)) == [wait]


@pytest.mark.parametrize(
    ("result", "settings"),
    [
        (Result("failed", http_status=410), {"retry": RetryPolicy(give_up_on=(410,))}),
        (Result("failed", retry=False), {}),
        (Result("timed_out", unknown=True), {"delivery": "at_most_once"}),
        (FAILED, {"expires_after": 5 * SECOND}),
    ],
)
def test_some_failures_are_not_retried(cell, result, settings):
    cell.put(after(0), **settings)
    assert fail_until_dead(cell, result) == []


def test_at_most_once_still_retries_a_known_failure(cell):
    cell.put(after(0), delivery="at_most_once")
    assert len(fail_until_dead(cell)) == 5


def test_a_run_that_nobody_takes_expires(cell):
    cell.put(after(0), QUEUE, expires_after=5 * SECOND)
    assert cell.deliver(5 * SECOND + 1, WORK) == []
    assert [(run.status, run.skip_reason) for run in cell.history()] == [("skipped", "expired")]


def test_a_silent_worker_uses_no_attempt_and_the_fifth_fails_the_run(cell):
    cell.put(every(3600), QUEUE, retry=ONCE, overlap="queue")
    run = cell.trigger()
    for number in range(1, 6):
        (attempt,) = cell.deliver(SILENCE, WORK)
        assert (attempt.run_id, attempt.attempt) == (run.id, number)
    following = cell.trigger()
    assert [attempt.run_id for attempt in cell.deliver(SILENCE, WORK)] == [following.id]
    assert (cell.run(attempt).status, cell.run(attempt).attempt.outcome) == ("failed", "lost")


def test_a_superseded_holder_of_the_same_name_is_stale(cell):
    cell.put(after(0), QUEUE)
    (first,) = cell.deliver(0, WORK)
    (second,) = cell.deliver(SILENCE, WORK)
    assert cell.heartbeat(first) == "stale"
    assert cell.report([first], FAILED) + cell.report([second]) == [False, True]
    word = outcomes.Ended(split_token(first.token), SUCCEEDED)
    assert outcomes.receive_late(cell.store, [word]) == ["stale"]
    assert cell.run(second).status == "succeeded"


@pytest.mark.parametrize(("attempts", "status"), [(1, "failed"), (2, "retrying")])
def test_a_late_report_leaves_its_output_and_changes_nothing_else(cell, attempts, status):
    cell.put(after(0), QUEUE, timeout=SECOND, retry=RetryPolicy(attempts))
    (attempt,) = cell.deliver(0, WORK)
    cell.deliver(SECOND, WORK)
    token = split_token(attempt.token)
    for sender, tenant, output in [
        (token._replace(secret="0"), None, "forged"),
        (token, "other", "foreign"),
        (token, "acme", "step 1"),
        (token, "acme", "again"),
    ]:
        report = outcomes.Ended(sender, Result("succeeded", output=output), tenant)
        assert outcomes.receive_late(cell.store, [report]) == ["stale"]
    run = cell.run(attempt)
    assert (run.status, run.attempt.outcome, run.attempt.output) == (status, "timed_out", "step 1")
    assert run_actions.retry_runs(cell.store, RunFilter("acme"), False) == (status == "failed")
    (second,) = cell.deliver(MINUTE, WORK)
    cell.deliver(SECOND, WORK)
    outcomes.receive_late(cell.store, [report])
    assert (cell.run(second).attempt.number, cell.run(second).attempt.output) == (2, None)


def test_heartbeats_keep_an_attempt_until_its_timeout_which_uses_it(cell):
    cell.put(after(0), QUEUE, timeout=MINUTE, retry=ONCE)
    (attempt,) = cell.deliver(0, WORK)
    for _ in range(5):
        assert cell.deliver(10 * SECOND, WORK) == []
        assert cell.heartbeat(attempt) == "running"
    cell.deliver(10 * SECOND, WORK)
    assert (cell.run(attempt).status, cell.run(attempt).attempt.outcome) == ("failed", "timed_out")


@pytest.mark.parametrize("disturbance", ["cancel", "rebuild"])
def test_a_worker_keeps_what_its_heartbeats_earned(cell, disturbance):
    cell.put(after(0), QUEUE)
    (attempt,) = cell.deliver(0, WORK)
    for _ in range(3):
        cell.advance(10 * SECOND)
        cell.heartbeat(attempt)
    cell.cancel(attempt.run_id) if disturbance == "cancel" else working_tables.rebuild(cell.store)
    assert cell.deliver(10 * SECOND, WORK) == []
    assert cell.report([attempt]) == [True]


@pytest.mark.parametrize(("delivery", "again"), [("at_least_once", [2]), ("at_most_once", [])])
def test_a_dead_nodes_attempt_is_lost_only_if_it_may_have_been_sent(cell, delivery, again):
    cell.put(after(0), id="sent", delivery=delivery)
    cell.put(after(2), id="unsent", delivery=delivery)
    assert len(cell.node.claim(ahead=AHEAD).dispatches) == 2
    assert len(cell.node.dispatch()) == 1
    cell.node.crash()
    cell.node = cell.start_node()
    assert cell.deliver(LEASE - 1) == []
    attempts = cell.deliver(1)
    assert [each.attempt for each in attempts if each.job_id == "unsent"] == [1]
    assert [each.attempt for each in attempts if each.job_id == "sent"] == again


def test_an_accepted_attempt_outlives_its_node_until_its_timeout(cell):
    cell.put(after(0), timeout=HOUR)
    (attempt,) = cell.deliver()
    outcomes.record(cell.store, [outcomes.Accepted(split_token(attempt.token), SUCCEEDED, START)])
    cell.outage(HOUR - 1)
    assert cell.deliver() == []
    assert cell.run(attempt).status == "running"
    cell.deliver(1)
    assert cell.run(attempt).attempt.outcome == "timed_out"


@pytest.mark.parametrize(("result", "status"), [(FAILED, "cancelled"), (SUCCEEDED, "succeeded")])
def test_a_cancelled_attempt_is_never_retried(cell, result, status):
    cell.put(after(0), QUEUE)
    (attempt,) = cell.deliver(0, WORK)
    assert cell.cancel(attempt.run_id).status == "running"
    assert cell.heartbeat(attempt) == "cancel_requested"
    cell.report([attempt], result)
    assert cell.deliver(HOUR, WORK) == []
    assert cell.run(attempt).status == status
    with pytest.raises(WrongState):
        cell.cancel(attempt.run_id)


def test_a_dead_letter_goes_again_with_its_id_and_a_new_budget(cell):
    cell.put(after(0), retry=RetryPolicy(2))
    fail_until_dead(cell)
    (run,) = cell.history()
    with pytest.raises(NotFound):
        cell.retry(run.id, "other")
    cell.retry(run.id)
    assert cell.job().status == "active"
    assert len(fail_until_dead(cell)) == 1
    assert [(each.id, each.attempt.number) for each in cell.history()] == [(run.id, 4)]


def test_dead_letters_are_retried_by_filter(cell, monkeypatch):
    monkeypatch.setattr(run_actions, "_PAGE", 3)
    cell.put(every(1, ends_at=START + 6 * SECOND), retry=ONCE, labels={"team": "a"})
    cell.put(every(1, ends_at=START + 6 * SECOND), retry=ONCE, id="unlabelled")
    failed = [each for each in cell.work(6, FAILED) if each.job_id == "job"]
    wanted = RunFilter("acme", None, (("team", "a"),), None, START + 2 * SECOND, START + 5 * SECOND)
    assert run_actions.retry_runs(cell.store, wanted, True) == 3
    assert cell.work(0) == []
    assert run_actions.retry_runs(cell.store, wanted, False) == 3
    assert {each.run_id for each in cell.work(0)} == {each.run_id for each in failed[1:4]}
