"""A job gets further runs only as its earlier ones start. Here it has had those up to 100."""

import pytest
from msgspec.structs import replace

from domain.job_runs import backlog, new_runs
from domain.times import SECOND
from tests.support.builders import a_job, at, claimed, ending, locked, present, times, waiting
from tests.support.stepped import SUCCEEDED, every

JOB = a_job(every(1), catch_up="all")


def unstarted(count, **fields):
    """Returns the last `count` runs up to second 100, by id."""
    runs = [replace(waiting(JOB, second), **fields) for second in range(101 - count, 101)]
    return {run.id: run for run in runs}


def plan(second, open_runs, capacity=5000):
    job = locked(JOB, next_second=101)
    probes = backlog.cursor_probes(job, at(second))
    backlog.plan(job, probes, open_runs, capacity, present(second))
    return job


def expand(now, open_runs):
    stretch = new_runs.stretch(JOB, at(101), at(500), at(501))
    job = locked(JOB, stretch, next_second=501)
    probes = backlog.stretch_probes(JOB, stretch, now.now)
    return job, backlog.expand(job, stretch, probes, open_runs, 5000, now)


@pytest.mark.parametrize(("second", "again"), [(102, 103), (121, 126), (999, 1014)])
def test_sixteen_unstarted_runs_stop_the_planning_for_1_to_15_seconds(second, again):
    job = plan(second, unstarted(16))
    assert (job.to_stage, job.cursor.next_at, job.plan_again_at) == ([], at(101), at(again))


def test_a_job_without_a_backlog_is_planned_ahead():
    job = plan(95, unstarted(6))
    assert (times(job.to_stage)[0], job.plan_again_at) == (101, None)


@pytest.mark.parametrize(
    ("left", "capacity", "staged"), [(15, 5000, 16), (1, 5000, 16), (0, 5000, 1000), (0, 7, 7)]
)
def test_a_draining_backlog_gets_a_few_runs_and_a_drained_one_many(left, capacity, staged):
    job = plan(5000, unstarted(left), capacity)
    assert times(job.to_stage) == list(range(101, 101 + staged))
    assert job.plan_again_at == at(5000)


def test_the_last_step_through_a_backlog_reaches_the_present():
    job = plan(200, {})
    assert times(job.to_stage) == list(range(101, 201))
    assert not backlog.is_behind(job, at(200))
    assert job.plan_again_at is None


def test_unstarted_background_runs_do_not_hold_up_on_time_ones():
    assert times(plan(102, unstarted(16, background=True)).to_stage)[:2] == [101, 102]


def test_a_stretch_is_expanded_by_the_same_rule():
    job, again = expand(present(500), unstarted(16))
    assert (job.to_stage, again) == ([], at(515))
    job, again = expand(present(500), unstarted(15))
    assert (times(job.to_stage), again) == (list(range(101, 117)), None)


def test_what_fell_due_after_an_outage_is_split_from_a_stalled_catch_up():
    job, _ = expand(present(500, (0, 400)), unstarted(16, background=True))
    grace = JOB.definition.catch_up_grace // SECOND
    assert times(job.runs.values()) == [101, 400 - grace]


@pytest.mark.parametrize(("waited", "has_drained"), [(5, False), (6, True)])
def test_only_the_end_of_a_run_that_waited_long_wakes_the_planner(waited, has_drained):
    job = locked(JOB)
    run = replace(waiting(JOB, 1), ready_at=at(1 + waited))
    job.record(ending(JOB, claimed(JOB, run), SUCCEEDED))
    assert backlog.has_drained(job) == has_drained
