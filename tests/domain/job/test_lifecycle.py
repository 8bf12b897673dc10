import pytest

from domain.errors import Invalid
from domain.job import lifecycle
from domain.job.target import HttpTarget
from domain.schedule.schedule import Schedule
from domain.times import SECOND
from tests.support.builders import a_job, at, edit
from tests.support.stepped import RETENTION, START, after, every


def test_a_new_job_is_first_due_one_interval_from_now():
    job = a_job(every(10), second=3)
    assert (job.version, job.status, job.next_run_at(at(3))) == (1, "active", at(13))


def test_a_job_that_is_created_paused_has_no_next_run():
    job = a_job(paused=True)
    assert (job.status, job.paused_reason) == ("paused", "requested")
    assert (job.first_occurrence(), job.next_run_at(START)) == (None, None)


def test_jitter_delays_the_due_time_and_not_the_occurrence():
    job = a_job(every(60, jitter=30 * SECOND))
    assert 0 < job.jitter_offset < 30 * SECOND
    assert job.first_occurrence() == at(60)
    assert job.next_run_at(at(60)) == at(60) + job.jitter_offset


def test_a_one_off_in_the_past_runs_unless_its_run_may_have_been_pruned():
    assert a_job(Schedule(at=START - RETENTION)).first_occurrence() == START - RETENTION
    with pytest.raises(Invalid, match="more than 7 days ago"):
        a_job(Schedule(at=START - RETENTION - 1))


def test_a_schedule_that_would_never_run_is_invalid():
    with pytest.raises(Invalid, match="has passed"):
        a_job(every(10, ends_at=at(-1)))


def test_a_job_with_a_deleted_jobs_id_continues_its_stream_as_another_job():
    deleted = lifecycle.delete(a_job(), START).job
    namesake = a_job(deleted=deleted)
    assert (namesake.stream, namesake.version) == (deleted.stream, 3)
    assert namesake.created_at > deleted.created_at


def test_only_an_edit_that_changes_something_makes_a_version():
    job = a_job()
    assert edit(job, 5) is None
    event = edit(job, 5, payload=b"2")
    assert (event.payload, event.job.version, event.job.updated_at) == (b"2", 2, at(5))


@pytest.mark.parametrize(
    ("schedule", "first"),
    [(every(7), 32), (every(10, timezone="Asia/Tokyo"), 30), (Schedule(cron="* * * * *"), 60)],
)
def test_a_new_schedule_applies_from_now_and_an_unchanged_interval_keeps_its_times(schedule, first):
    assert edit(a_job(every(10)), 25, schedule).job.first_occurrence() == at(first)


def test_a_paused_job_stays_paused_through_an_edit():
    assert edit(a_job(paused=True), 5, every(7)).job.status == "paused"


def test_only_a_new_time_makes_a_completed_one_off_active():
    done = lifecycle.complete(a_job(after(1)), "failed", at(2)).job
    moved = edit(done, 5, Schedule(delay=SECOND, timezone="Asia/Tokyo")).job
    assert (moved.status, moved.outcome) == ("completed", "failed")
    again = edit(done, 5, after(2)).job
    assert (again.status, again.outcome, again.first_occurrence()) == ("active", None, at(7))


def test_a_masked_header_keeps_its_stored_value_and_a_new_value_is_noted():
    def with_key(value):
        return HttpTarget("https://example.com/", headers={"X-Key": value})

    job = a_job(target=with_key("first"))
    assert edit(job, 1, target=with_key("***")) is None
    rotated = edit(job, 1, target=with_key("second")).job
    assert rotated.masked_changes == ("headers",)
    assert lifecycle.pause(rotated, "requested", at(2)).job.masked_changes == ()


@pytest.mark.parametrize(("schedule", "first"), [(every(10), 40), (after(10), 10)])
def test_a_resume_makes_up_only_the_occurrence_of_a_one_off(schedule, first):
    paused = lifecycle.pause(a_job(schedule), "failures", at(5)).job
    resumed = lifecycle.resume(paused, at(35)).job
    assert (resumed.status, resumed.paused_reason) == ("active", None)
    assert resumed.first_occurrence() == at(first)


def test_repeating_a_pause_a_resume_or_a_delete_changes_nothing():
    assert lifecycle.pause(a_job(paused=True), "requested", at(1)) is None
    assert lifecycle.resume(a_job(), at(1)) is None
    assert lifecycle.delete(lifecycle.delete(a_job(), at(1)).job, at(2)) is None
