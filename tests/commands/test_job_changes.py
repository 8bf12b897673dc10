"""What an edit, a pause and a delete do to a job's runs."""

import pytest
from msgspec.structs import replace

from commands.dispatch.push_delivery import AHEAD
from commands.jobs import job_actions
from commands.requests import JobFilter, JobWrite
from domain.errors import KeyReused, WrongState
from domain.job.definition import Definition
from domain.job.retry import RetryPolicy
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, MINUTE, SECOND
from tests.support.stepped import FAILED, HOOK, QUEUE, START, after, every, seconds


def times(attempts):
    return [seconds(attempt.scheduled_at) for attempt in attempts]


def test_a_job_fires_once_at_each_occurrence_and_never_early(cell):
    cell.put(every(3))
    cell.do_duties()
    assert len(cell.node.claim(ahead=4 * SECOND).dispatches) == 1
    assert cell.deliver(3 * SECOND - 1) == []
    assert times(cell.deliver(1)) == [3]
    assert times(cell.work(9)) == [6, 9, 12]


def test_restarts_move_no_planned_time(cell):
    cell.put(every(20))
    attempts = []
    for _ in range(8):
        attempts += cell.work(7)
        cell.outage(SECOND)
    assert times(attempts) == [20, 40, 60]


def test_an_edit_applies_to_a_run_that_is_claimed_ahead(cell):
    cell.put(after(2))
    assert cell.node.claim(ahead=AHEAD).dispatches
    cell.put(after(2), QUEUE, payload=b"2")
    assert cell.deliver(2 * SECOND) == []
    (attempt,) = cell.deliver(lane=QUEUE.queue)
    assert (attempt.payload, attempt.attempt, seconds(attempt.scheduled_at)) == (b"2", 1, 2)


def test_a_daily_time_that_has_just_passed_next_fires_tomorrow(cell):
    cell.put(Schedule(cron="0 0 1 1 *"), catch_up="all")
    cell.advance(HOUR + 10 * SECOND)
    job = cell.put(Schedule(cron="0 1 * * *"), catch_up="all")
    assert cell.work(2) == []
    assert job.next_run_at(cell.now) == START + DAY + HOUR


def test_an_edit_drops_no_occurrence_that_the_planner_was_late_for(cell):
    cell.put(every(10))
    cell.advance(35 * SECOND)
    cell.put(every(3600))
    assert times(cell.work(20)) == [10, 20, 30]


def test_retries_use_the_latest_payload_and_stop_at_the_delete(cell):
    attempts = []
    for edit in range(5):
        cell.put(every(2), payload=b"%d" % edit, retry=RetryPolicy(100, SECOND, 1.0))
        started = cell.work(3, FAILED)
        assert {attempt.payload for attempt in started} == {b"%d" % edit}
        attempts += started
    cell.change("delete")
    assert cell.work(5) == []
    assert times(cell.history()) == [2, 4, 6, 8, 10, 12, 14]
    assert {run.status for run in cell.history()} == {"cancelled"}
    assert max(attempt.attempt for attempt in attempts) > 1


def test_an_attempt_outlives_the_delete_but_is_not_retried_even_by_a_namesake(cell):
    cell.put(after(0))
    (attempt,) = cell.deliver()
    cell.change("delete")
    cell.put(every(3600))
    assert cell.report([attempt], FAILED) == [True]
    assert cell.run(attempt).status == "failed"
    with pytest.raises(WrongState, match="deleted"):
        cell.retry(attempt.run_id)


@pytest.mark.parametrize("policy", ["skip", "once", "all"])
def test_nothing_from_a_pause_is_made_up(cell, policy):
    cell.put(every(1), catch_up=policy)
    assert times(cell.work(2)) == [1, 2]
    cell.change("pause")
    assert cell.deliver(150 * SECOND) == []
    cell.change("resume")
    assert times(cell.work(2)) == [153, 154]
    (skipped,) = [run for run in cell.history() if run.status != "succeeded"]
    assert (times([skipped]), skipped.why_skipped, skipped.occurrences) == ([3], "paused", 150)
    assert len(cell.history()) == 5


def test_a_run_that_is_sent_while_a_pause_is_being_stored_does_not_count_as_skipped(cell):
    cell.put(every(1))
    started = cell.deliver(SECOND)
    cell.advance(-40)  # to the time that the pause's transaction read when it began
    cell.change("pause")
    cell.advance(3 * SECOND + 50)
    cell.report(started)
    cell.change("resume")
    ran, skipped = cell.history()
    assert (times([ran, skipped]), ran.status, skipped.occurrences) == ([1, 2], "succeeded", 3)


def test_a_pause_holds_due_runs_and_retries_but_not_a_trigger(cell):
    cell.put(every(5))
    cell.report(cell.deliver(5 * SECOND), FAILED)
    cell.advance(5 * SECOND)
    cell.change("pause")
    triggered = cell.trigger()
    assert [attempt.run_id for attempt in cell.work(20)] == [triggered.id]
    cell.change("resume")
    assert sorted(times(cell.work(0))) == [5, 10]


def test_a_one_off_that_passed_in_a_pause_runs_on_resume_and_completes_its_job(cell):
    cell.put(after(5), catch_up="skip")
    cell.change("pause")
    cell.outage(HOUR)
    cell.change("resume")
    assert times(cell.work(1)) == [5]
    assert (cell.job().status, cell.job().outcome) == ("completed", "succeeded")


def test_a_one_offs_new_time_replaces_its_run_until_that_has_started(cell):
    cell.put(Schedule(at=START - MINUTE))
    cell.put(Schedule(at=START + SECOND))
    (first,) = cell.deliver(SECOND)
    cell.put(Schedule(at=START + 3 * SECOND))
    cell.report([first])
    assert times([first, *cell.work(3)]) == [1, 3]
    cell.put(Schedule(at=START + SECOND))
    assert cell.work(1) == []
    assert cell.job().status == "completed"


def test_the_key_of_a_deleted_job_is_refused(cell):
    write = JobWrite("acme", None, Definition(every(5), HOOK), b"1", "key")
    cell.change("delete", cell.write(write).id)
    with pytest.raises(KeyReused, match="was deleted"):
        cell.write(write)


def test_a_filtered_action_goes_through_every_page_of_its_own_tenant(cell, monkeypatch):
    monkeypatch.setattr(job_actions, "_PAGE", 4)
    monkeypatch.setattr(job_actions, "_CHUNK", 3)
    for number in range(11):
        cell.put(every(1), id=f"job-{number}")
    cell.put(every(1), tenant="other")
    assert job_actions.change_jobs(cell.store, JobFilter("acme"), "pause", False) == 11
    assert [attempt.tenant for attempt in cell.work(1)] == ["other"]


EDITS_THAT_SET_NO_TIME = [
    {"timezone": "Asia/Tokyo"},
    {"except_dates": ("2030-12-25",)},
    {"except_instants": (START + DAY,)},
    {"ends_at": START + 30 * DAY},
    {"jitter": 1},
]


@pytest.mark.parametrize("edit", EDITS_THAT_SET_NO_TIME, ids=str)
@pytest.mark.parametrize("schedule", [after(2), Schedule(at=START + 2 * SECOND)])
def test_a_one_off_keeps_its_time_and_runs_once_through_other_edits(cell, schedule, edit):
    cell.put(schedule)
    cell.advance(SECOND)
    cell.put(replace(schedule, **edit))
    assert times(cell.work(3)) == [2]
    job = cell.put(schedule)
    assert (job.status, job.outcome) == ("completed", "succeeded")
    assert cell.work(3) == []
    assert cell.job() == job


@pytest.mark.parametrize("edit", EDITS_THAT_SET_NO_TIME, ids=str)
def test_an_interval_keeps_its_times_through_other_edits(cell, edit):
    cell.put(every(3))
    assert times(cell.work(4)) == [3]
    cell.put(every(3, **edit))
    assert times(cell.work(5)) == [6, 9]


def test_a_new_delay_or_interval_counts_from_now(cell):
    cell.put(after(1))
    assert times(cell.work(2)) == [1]
    cell.put(after(2))
    assert times(cell.work(3)) == [4]
    cell.put(every(2))
    assert times(cell.work(3)) == [7]
    cell.put(every(3))
    assert times(cell.work(3)) == [11]
