"""The occurrences that pass while a job is paused become one skipped run when it resumes."""

from domain.job import lifecycle
from domain.job.pause import PauseTerms
from domain.job_runs import planning
from domain.schedule.schedule import Schedule
from tests.support.builders import a_job, at, change, edit, locked, states
from tests.support.stepped import every, seconds

JOB = a_job(every(10))


def paused(second, job=JOB, **terms):
    return change(locked(job), lifecycle.pause(job, "requested", at(second), PauseTerms(**terms)))


def skipped_on_resume(job, second):
    """Returns the second of the first occurrence, and the count, of each run for a pause."""
    change(job, lifecycle.resume(job.job, at(second)))
    runs = [run for run in job.runs.values() if run.why_skipped == "paused"]
    return [(seconds(run.scheduled_at), run.occurrences) for run in runs]


def test_they_are_those_after_the_pause_up_to_the_resume():
    job = paused(10)
    assert skipped_on_resume(job, 40) == [(20, 3)]
    assert states(job) == {10: "waiting", 20: "paused"}
    assert planning.rebuilt_cursor(job.job, job.runs.values()).next_at == at(50)


def test_a_pause_in_which_none_passes_leaves_no_run():
    assert skipped_on_resume(paused(1), 9) == []


def test_a_job_that_is_created_paused_counts_from_its_creation():
    assert skipped_on_resume(locked(a_job(every(10), paused=True)), 25) == [(10, 2)]


def test_an_edit_in_the_pause_loses_none():
    job = paused(5)
    change(job, edit(job.job, 25, priority="high"))
    assert skipped_on_resume(job, 45) == [(10, 4)]


def test_each_schedule_counts_for_its_own_part_of_the_pause():
    job = paused(5)
    change(job, edit(job.job, 25, every(100)))
    assert skipped_on_resume(job, 230) == [(10, 4)]
    change(job, lifecycle.pause(job.job, "requested", at(240)))
    assert skipped_on_resume(job, 330) == [(10, 4), (325, 1)]


def test_a_timed_pause_counts_up_to_its_end_however_late_the_resume():
    assert skipped_on_resume(paused(5, until=at(30)), 42) == [(10, 2)]


def test_a_one_off_runs_after_the_pause_instead():
    job = paused(5, a_job(Schedule(at=at(10))))
    assert skipped_on_resume(job, 20) == []
    assert states(job) == {10: "waiting"}
