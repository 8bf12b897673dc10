import pytest
from msgspec.structs import replace

from domain.job.definition import OnFailure
from domain.job_runs import new_runs, overlap
from tests.support.builders import (
    a_job,
    at,
    attempted,
    claimed,
    edit,
    ending,
    locked,
    reconcile,
    states,
    triggered,
    waiting,
)
from tests.support.stepped import FAILED, HOOK, SUCCEEDED

ONE_AT_A_TIME = ["skip", "queue", "replace"]


def behind_a_running_run(policy):
    """At second 35 the run of second 10 is still running, and the next two are due."""
    job = a_job(overlap=policy)
    first = claimed(job, waiting(job, 10))
    later = [waiting(job, second) for second in (20, 30, 40)]
    return reconcile(locked(job, first, *later, next_second=50), 35), first.id


def background(job, second):
    return replace(waiting(job, second), background=True)


@pytest.mark.parametrize(
    ("policy", "later"),
    [
        ("allow", ["waiting", "waiting", "waiting"]),
        ("skip", ["overlap", "overlap", "time"]),
        ("queue", ["turn", "turn", "time"]),
        ("replace", ["cancelled", "turn", "time"]),
    ],
)
def test_what_becomes_of_runs_that_fall_due_while_one_is_running(policy, later):
    job, first = behind_a_running_run(policy)
    assert list(states(job).values()) == ["running", *later]
    assert job.runs[first].cancel_requested == (policy == "replace")


@pytest.mark.parametrize(("policy", "second"), [("skip", 40), ("queue", 20), ("replace", 30)])
def test_when_the_running_run_ends_one_other_gets_the_slot(policy, second):
    job, first = behind_a_running_run(policy)
    job.record(ending(job.job, job.runs[first], SUCCEEDED, took=25))
    reconcile(job, 35)
    assert [time for time, state in states(job).items() if state == "waiting"] == [second]


def test_a_run_that_waits_for_its_retry_keeps_the_slot():
    job = a_job(overlap="skip")
    runs = attempted(job, waiting(job, 10), FAILED), waiting(job, 20)
    assert states(reconcile(locked(job, *runs), 20)) == {10: "retrying", 20: "overlap"}


@pytest.mark.parametrize(("took", "state"), [(10, "waiting"), (11, "overlap")])
def test_skip_goes_by_when_the_previous_run_ended_and_not_by_when_that_is_reported(took, state):
    job = locked(a_job(overlap="skip"))
    job.to_stage.append(waiting(job.job, 20))
    job.record(ending(job.job, claimed(job.job, waiting(job.job, 10)), SUCCEEDED, took))
    assert states(reconcile(job, 25))[20] == state


def test_a_trigger_obeys_the_policy_and_a_notice_does_not():
    job, _ = behind_a_running_run("skip")
    notice = new_runs.notice(job.job, HOOK, b"{}", "cause", at(36))
    job.record_job(edit(job.job, 36, overlap="skip", on_failure=OnFailure(HOOK)))
    job.to_stage += [triggered(job.job, 36), notice]
    assert states(reconcile(job, 36))[36] == "overlap"
    assert (job.runs[notice.id].status, job.runs[notice.id].waits_for) == ("waiting", None)


@pytest.mark.parametrize("policy", ONE_AT_A_TIME)
def test_background_runs_wait_behind_a_due_run_but_not_behind_a_later_one(policy):
    job = a_job(overlap=policy)
    runs = background(job, 10), background(job, 20), waiting(job, 30)
    assert states(reconcile(locked(job, *runs), 29)) == {10: "waiting", 20: "turn", 30: "time"}
    assert states(reconcile(locked(job, *runs), 30)) == {10: "turn", 20: "turn", 30: "waiting"}


@pytest.mark.parametrize("policy", ONE_AT_A_TIME)
def test_a_background_attempt_is_waited_for_and_causes_no_skip_or_replacement(policy):
    job = a_job(overlap=policy)
    running = claimed(job, background(job, 10))
    reconciled = reconcile(locked(job, running, waiting(job, 20)), 25)
    assert states(reconciled) == {10: "running", 20: "turn"}
    assert reconciled.runs[running.id] == running


def test_under_queue_a_run_waits_for_older_occurrences_that_have_no_runs_yet():
    job = a_job(overlap="queue")
    runs = new_runs.stretch(job, at(10), at(25), at(30)), waiting(job, 30)
    assert states(reconcile(locked(job, *runs), 30)) == {10: "stretch", 30: "turn"}


def test_no_run_gets_the_slot_while_one_that_is_not_loaded_may_be_running():
    job = a_job(overlap="queue")
    runs = [waiting(job, second) for second in (10, 20)]
    partly_loaded = locked(job, *runs)
    assert not overlap.may_have_unloaded_contenders(partly_loaded, runs, 3, at(25))
    assert overlap.may_have_unloaded_contenders(partly_loaded, runs, 2, at(25))
    partly_loaded.has_unloaded_contenders = True
    assert states(reconcile(partly_loaded, 25)) == {10: "turn", 20: "turn"}
    assert overlap.needs_more_runs_loaded(partly_loaded)
