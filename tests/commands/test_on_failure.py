import json

import pytest

from domain.job.definition import OnFailure
from domain.job.retry import RetryPolicy
from domain.run.attempt import Result
from infra.postgres.admin import working_tables
from tests.support.stepped import FAILED, QUEUE, SUCCEEDED, after, every

ONCE = RetryPolicy(max_attempts=1)


def notices(cell):
    attempts = cell.deliver(lane=QUEUE.queue)
    cell.report(attempts)
    return sorted(json.loads(attempt.payload)["event"] for attempt in attempts)


def test_a_notice_is_sent_when_the_jobs_health_changes(cell):
    cell.put(every(1), retry=ONCE, on_failure=OnFailure(QUEUE))
    cell.work(2)
    assert notices(cell) == []
    first, *_ = cell.work(3, FAILED)
    (notice,) = cell.deliver(lane=QUEUE.queue)
    body = json.loads(notice.payload)
    assert (body["event"], body["run"]["id"], body["run"]["error"]) == (
        "failed",
        first.run_id,
        "no",
    )
    cell.work(2)
    assert notices(cell) == ["recovered"]


def test_failures_in_a_row_pause_the_job_and_a_resume_starts_the_count_again(cell):
    cell.put(every(1), retry=ONCE, on_failure=OnFailure(QUEUE, pause_after=3))
    cell.work(2, FAILED)
    cell.work(1)
    assert notices(cell) == ["failed", "recovered"]
    assert len(cell.work(6, FAILED)) == 3
    assert (cell.job().status, cell.job().paused_reason) == ("paused", "failures")
    assert notices(cell) == ["failed", "paused"]
    cell.change("resume")
    assert len(cell.work(6, FAILED)) == 3


def test_a_notices_own_failure_notifies_nobody(cell):
    cell.put(after(0), retry=ONCE, on_failure=OnFailure(QUEUE))
    cell.work(0, FAILED)
    assert cell.report(cell.deliver(lane=QUEUE.queue), Result("failed", retry=False)) == [True]
    assert notices(cell) == []
    assert (cell.job().status, cell.job().outcome) == ("completed", "failed")


def test_the_count_survives_a_retry_and_a_rebuild(cell):
    cell.put(every(3600), retry=ONCE, on_failure=OnFailure(pause_after=2))
    run = cell.trigger()
    cell.work(0, FAILED)
    cell.retry(run.id)
    working_tables.rebuild(cell.store)
    cell.work(0, FAILED)
    assert cell.job().status == "paused"


def hourly(cell, on_failure):
    cell.put(every(3600), retry=ONCE, on_failure=on_failure)


def end_runs(cell, *results):
    """Gives the job's status after each. The count must survive a rebuild at every step."""
    statuses = []
    for result in results:
        cell.advance(1)
        before = cell.sql("SELECT streak, former_streak FROM job_cursors")
        working_tables.rebuild(cell.store)
        assert cell.sql("SELECT streak, former_streak FROM job_cursors") == before
        cell.trigger()
        cell.work(0, result)
        statuses.append(cell.job().status)
    cell.advance(1)
    return statuses


def test_a_job_that_is_paused_and_resumed_by_hand_gets_all_its_failures_anew(cell):
    hourly(cell, OnFailure(QUEUE, pause_after=3))
    end_runs(cell, FAILED, FAILED)
    cell.change("pause")
    cell.change("resume")
    assert end_runs(cell, FAILED, FAILED, FAILED) == ["active", "active", "paused"]
    assert notices(cell) == ["failed", "paused"]


def test_a_resumed_job_still_recovers(cell):
    hourly(cell, OnFailure(QUEUE))
    end_runs(cell, FAILED)
    for action in ("pause", "resume") * 2:
        cell.change(action)
    end_runs(cell, SUCCEEDED, SUCCEEDED)
    assert notices(cell) == ["failed", "recovered"]


@pytest.mark.parametrize(("result", "sent"), [(SUCCEEDED, []), (FAILED, ["failed"])])
def test_a_success_ends_the_count_while_there_is_no_on_failure(cell, result, sent):
    hourly(cell, OnFailure(QUEUE, pause_after=3))
    end_runs(cell, FAILED, FAILED)
    assert notices(cell) == ["failed"]
    hourly(cell, None)
    end_runs(cell, SUCCEEDED)
    hourly(cell, OnFailure(QUEUE, pause_after=3))
    assert end_runs(cell, result) == ["active"]
    assert notices(cell) == sent


@pytest.mark.parametrize("before", [None, OnFailure(pause_after=10)])
def test_failures_from_before_an_edit_count_towards_the_new_limit(cell, before):
    hourly(cell, before)
    end_runs(cell, FAILED, FAILED, FAILED)
    hourly(cell, OnFailure(pause_after=3))
    assert end_runs(cell, FAILED) == ["paused"]
