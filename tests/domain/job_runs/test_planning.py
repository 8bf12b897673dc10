import pytest
from msgspec.structs import replace

from domain.job import lifecycle as jobs
from domain.job_runs import planning, stretches
from domain.job_runs.locked_job import Cursor
from domain.run import lifecycle as runs
from domain.times import SECOND
from tests.support.builders import a_job, at, locked, present, times, triggered, waiting
from tests.support.stepped import after, every


@pytest.mark.parametrize(
    ("schedule", "lead"), [(every(10), 8), (every(60), 30), (every(3600), 100), (after(500), 100)]
)
def test_a_job_is_planned_half_its_period_ahead_within_8_to_100_seconds(schedule, lead):
    assert planning.plan_at(a_job(schedule), Cursor(at(3600))) == at(3600 - lead)


def test_each_occurrence_gets_one_run_and_the_cursor_moves_past_it():
    job = locked(a_job(every(10)))
    planning.plan(job, until=at(30), now=at(0))
    planning.plan(job, until=at(39), now=at(1))
    assert times(job.to_stage) == [10, 20, 30]
    assert [run.following for run in job.to_stage] == [at(20), at(30), at(40)]
    assert job.cursor.next_at == at(40)


def test_a_run_is_due_its_jitter_after_its_occurrence():
    job = locked(a_job(every(60, jitter=30 * SECOND)))
    due_at = at(60) + job.job.jitter_offset
    planning.plan(job, until=due_at - 1, now=at(50))
    assert job.to_stage == []
    planning.plan(job, until=due_at, now=at(50))
    assert [(run.scheduled_at, run.due_at) for run in job.to_stage] == [(at(60), due_at)]


def test_a_schedule_that_has_ended_needs_no_further_visit():
    job = locked(a_job(every(10, ends_at=at(25))))
    planning.plan(job, until=at(99), now=at(0))
    assert times(job.to_stage) == [10, 20]
    assert planning.plan_at(job.job, job.cursor) is None


def test_a_frequent_job_gets_its_lead_and_3_to_8_seconds_more_at_a_visit():
    job = locked(a_job(every(1)))
    planning.plan_ahead(job, present(0))
    assert 8 + 3 <= times(job.to_stage)[-1] <= 8 + 8


def test_a_job_is_not_planned_more_than_a_period_early():
    job = locked(a_job(every(10)), next_second=30)
    planning.plan_ahead(job, present(11))
    assert job.to_stage == []
    planning.plan_ahead(job, present(12))
    assert times(job.to_stage) == [30]


def test_a_few_late_occurrences_get_their_runs_at_once():
    job = locked(a_job(every(60)))
    planning.plan_ahead(job, present(300))
    assert times(job.to_stage) == [60, 120, 180, 240, 300]


def test_what_an_outage_missed_becomes_one_stretch_and_later_occurrences_get_runs():
    job = locked(a_job(every(60), catch_up_grace=90 * SECOND))
    planning.plan_ahead(job, present(6000, (0, 6000)))
    stretch, *on_time = job.to_stage
    assert (stretch.status, stretch.scheduled_at, stretches.length(stretch)) == (
        "stretch",
        at(60),
        98,
    )
    assert times(on_time) == [5940, 6000]


def test_an_overdue_one_off_gets_its_run_and_no_stretch():
    job = locked(a_job(after(10)))
    planning.plan_ahead(job, present(6000, (0, 6000)))
    assert [(run.status, run.due_at) for run in job.to_stage] == [("waiting", at(10))]


def test_the_cursor_can_be_rebuilt_from_the_latest_run_of_the_schedule():
    job = a_job(every(10))
    first, latest = waiting(job, 10), waiting(job, 20)
    others = [first, runs.withdraw(waiting(job, 30), at(25)).run, triggered(job, 45)]
    assert planning.rebuilt_cursor(job, []) == Cursor(at(10))
    cursor = planning.rebuilt_cursor(job, [latest, *others])
    assert cursor == Cursor(at(30))
    assert planning.is_needed_for_cursor(latest, job, cursor)
    assert not any(planning.is_needed_for_cursor(run, job, cursor) for run in others)


def test_a_rebuilt_cursor_has_the_latest_streak_unless_the_job_was_resumed_since():
    job = a_job(every(10), paused=True)
    # The later run was counted first.
    counted = [
        replace(waiting(job, 10), streak=(at(22), 2)),
        replace(waiting(job, 20), streak=(at(21), 1)),
    ]
    assert planning.rebuilt_cursor(job, counted) == Cursor(None, streak=2)
    resumed = jobs.resume(job, at(25)).job
    assert planning.rebuilt_cursor(resumed, counted) == Cursor(at(30), former_streak=2)
