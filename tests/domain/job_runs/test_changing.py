"""What an edit, a pause, a resume and a delete do to a job's runs."""

import pytest

from domain.job import lifecycle
from domain.job.retry import RetryPolicy
from domain.job_runs import changing, stretches
from domain.job_runs.locked_job import LockedJob
from domain.schedule.schedule import Schedule
from domain.times import SECOND
from tests.support.builders import (
    a_job,
    at,
    change,
    claimed,
    creation,
    edit,
    locked,
    states,
    triggered,
    waiting,
)
from tests.support.stepped import QUEUE, after, every

JOB = a_job(every(10))


def staged_up_to_30():
    return locked(JOB, *(waiting(JOB, second) for second in (10, 20, 30)), next_second=40)


@pytest.mark.parametrize(("delay", "staged"), [(2, {2: "waiting"}), (3, {})])
def test_a_create_stages_only_what_is_due_within_two_seconds(delay, staged):
    event = creation(after(delay))
    assert states(change(LockedJob(event.job), event)) == staged


def test_a_new_schedule_keeps_the_due_runs_and_withdraws_the_later_ones():
    job = change(staged_up_to_30(), edit(JOB, 20, every(7)))
    assert states(job) == {10: "waiting", 20: "waiting"}
    assert job.cursor.next_at == at(27)


def test_another_edit_keeps_the_plan_and_reaches_every_waiting_run():
    job = change(staged_up_to_30(), edit(JOB, 15, target=QUEUE, priority="high"))
    assert states(job) == {10: "waiting", 20: "waiting", 30: "waiting"}
    assert {(run.queue, run.priority) for run in job.runs.values()} == {("work", "high")}
    assert job.cursor.next_at == at(40)


def test_due_occurrences_that_the_planner_was_late_for_still_get_runs():
    job = change(locked(JOB), edit(JOB, 12, every(3600)))
    assert states(job) == {10: "waiting"}


def test_a_backlog_without_runs_keeps_its_former_schedule_as_a_stretch():
    (stretch,) = change(locked(JOB), edit(JOB, 1005, every(3600))).runs.values()
    assert stretches.length(stretch) == 100


def test_a_pause_holds_the_due_runs_but_not_a_trigger_and_a_resume_frees_them():
    job = staged_up_to_30()
    job.to_stage.append(triggered(JOB, 14))
    change(job, lifecycle.pause(JOB, "requested", at(15)))
    assert states(job) == {10: "resume", 14: "waiting"}
    change(job, lifecycle.resume(job.job, at(45)))
    assert states(job) == {10: "waiting", 14: "waiting", 20: "paused"}
    assert job.cursor.next_at == at(50)


def test_a_delete_cancels_the_due_runs_and_lets_a_running_attempt_go_on():
    running = claimed(JOB, waiting(JOB, 10))
    job = locked(JOB, running, waiting(JOB, 20), waiting(JOB, 30), next_second=40)
    change(job, lifecycle.delete(JOB, at(25)))
    assert states(job) == {10: "running", 20: "cancelled"}
    assert (job.runs[running.id], job.cursor.next_at) == (running, None)


@pytest.mark.parametrize(
    ("has_started", "left"), [(False, {21: "waiting"}), (True, {10: "running", 21: "waiting"})]
)
def test_a_one_offs_new_time_replaces_its_run_unless_that_has_started(has_started, left):
    one_off = a_job(Schedule(at=at(10)))
    run = waiting(one_off, 10)
    job = locked(one_off, claimed(one_off, run) if has_started else run)
    assert states(change(job, edit(one_off, 20, Schedule(at=at(21))))) == left


def test_a_change_needs_the_last_due_run_and_the_later_ones_loaded():
    needed = changing.latest_run_ids(staged_up_to_30(), at(25))
    assert set(needed) == {waiting(JOB, 20).id, waiting(JOB, 30).id}


@pytest.mark.parametrize(
    ("fields", "affects"),
    [
        ({"payload": b"2"}, False),
        ({"retry": RetryPolicy(1), "timeout": SECOND, "labels": {"team": "a"}}, False),
        ({"target": QUEUE}, True),
        ({"overlap": "skip"}, True),
        ({"expires_after": SECOND}, True),
        ({"throttle": "partner"}, True),
    ],
)
def test_which_edits_must_reach_the_waiting_runs(fields, affects):
    assert changing.affects_waiting_runs(JOB, edit(JOB, 1, **fields).job) == affects
