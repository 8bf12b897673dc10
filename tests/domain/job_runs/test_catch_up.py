import pytest

from domain.job import lifecycle
from domain.job_runs import catch_up, new_runs
from domain.job_runs.catch_up import Present
from domain.schedule.schedule import Schedule
from domain.times import SECOND
from tests.support.builders import (
    a_job,
    at,
    attempted,
    change,
    locked,
    present,
    reconcile,
    states,
    times,
    triggered,
    waiting,
)
from tests.support.stepped import FAILED, every, seconds

# With a grace of 20 seconds, it misses the occurrences at 20, 30, 40 and 50.
OUTAGE = (10, 80)


def job_with(policy, schedule=None):
    return a_job(schedule or every(10), catch_up=policy, catch_up_grace=20 * SECOND)


def with_runs(job, last):
    return locked(job, *(waiting(job, n) for n in range(10, last + 1, 10)), next_second=last + 10)


def caught_up(job):
    return times(run for run in job.runs.values() if run.trigger == "catch_up")


def missed(job):
    skipped = [run for run in job.runs.values() if run.skip_reason == "missed"]
    return {seconds(run.scheduled_at): run.occurrences for run in skipped}


def test_an_occurrence_is_missed_if_it_fell_due_in_an_outage_and_is_later_than_the_grace():
    job = job_with("skip")
    runs = with_runs(job, 80).runs.values()
    assert times(run for run in runs if catch_up.is_missed(run, job, present(999, OUTAGE))) == [
        20,
        30,
        40,
        50,
    ]


def test_lateness_without_an_outage_misses_nothing():
    assert set(states(reconcile(with_runs(job_with("skip"), 80), 999)).values()) == {"waiting"}


def test_triggers_started_runs_and_one_offs_set_in_the_past_are_never_missed():
    job = job_with("skip")
    for run in (triggered(job, 20), attempted(job, waiting(job, 20), FAILED)):
        assert not catch_up.is_missed(run, job, present(80, OUTAGE))
    one_off = job_with("skip", Schedule(at=at(-50)))
    assert not catch_up.is_missed(waiting(one_off, -50), one_off, present(80, (-99, 80)))


@pytest.mark.parametrize(
    ("policy", "run", "skipped"),
    [("skip", [], [20, 30, 40, 50]), ("once", [50], [20, 30, 40]), ("all", [20, 30, 40, 50], [])],
)
def test_the_policy_decides_which_missed_runs_start_in_the_background(policy, run, skipped):
    job = reconcile(with_runs(job_with(policy), 80), 80, OUTAGE)
    assert (caught_up(job), list(missed(job))) == (run, skipped)
    assert times(each for each in job.runs.values() if each.background) == run


def test_once_moves_on_to_the_latest_for_as_long_as_the_outage_lasts():
    job = with_runs(job_with("once"), 80)
    for second, latest in ((55, 30), (75, 50)):
        ongoing = Present(at(second), silent_since=at(10))
        for run in list(job.runs.values()):
            if run.is_open and catch_up.is_missed(run, job.job, ongoing):
                catch_up.apply_policy(job, run, ongoing)
        assert caught_up(job) == [latest]


def test_once_runs_the_last_occurrence_before_a_pause_in_the_outage():
    job = with_runs(job_with("once"), 80)
    change(job, lifecycle.pause(job.job, "requested", at(35)))
    assert caught_up(reconcile(job, 80, OUTAGE)) == [30]


@pytest.mark.parametrize(
    ("policy", "run", "skipped"),
    [("skip", [], {20: 4}), ("once", [50], {20: 3}), ("all", [20, 30, 40, 50], {})],
)
def test_the_skipped_occurrences_of_a_stretch_share_one_run(policy, run, skipped):
    stretch = new_runs.stretch(job_with(policy), at(10), at(70), at(80))
    job = locked(job_with(policy), stretch, next_second=80)
    catch_up.expand(job, stretch, 100, present(80, OUTAGE))
    reconcile(job, 80, OUTAGE)
    assert (caught_up(job), missed(job)) == (run, skipped)
    assert [states(job)[second] for second in (10, 60, 70)] == ["waiting"] * 3
    assert job.runs[stretch.id].status == "withdrawn"


def test_a_stretch_is_expanded_oldest_first_and_keeps_the_rest():
    stretch = new_runs.stretch(job_with("all"), at(10), at(70), at(80))
    job = locked(job_with("all"), stretch, next_second=80)
    catch_up.expand(job, stretch, 2, present(80, OUTAGE))
    assert states(reconcile(job, 80, OUTAGE)) == {10: "waiting", 20: "waiting", 30: "stretch"}
