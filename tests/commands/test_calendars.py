"""A change of a calendar, on a stepped cell. START is midnight on Friday, 15 January 2027."""

import random
from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from commands import calendars
from commands.duties.replanner import Replanner
from commands.jobs import job_writes
from commands.requests import JobWrite, Precondition
from domain.errors import Invalid, PreconditionFailed, WrongState
from domain.job.definition import Definition
from domain.named_calendar import MAX_PENDING_CHANGES
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable
from domain.times import DAY, HOUR, SECOND
from infra.postgres.admin import working_tables
from tests.support.stepped import FAILED, HOOK, START, every, seconds

FRIDAY, SATURDAY = "2027-01-15", "2027-01-16"
SECONDS = every(1, calendar="work")
DAILY = Schedule(cron="0 9 * * *", calendar="work")


@pytest.fixture(autouse=True)
def as_with_many_jobs(monkeypatch):
    """A change is acknowledged before it has reached any job."""
    monkeypatch.setattr(calendars, "_JOBS_AT_ONCE", 0)


def times(attempts):
    return sorted(seconds(attempt.scheduled_at) for attempt in attempts)


def next_run_at(cell):
    return job_writes.get_job(cell.store, "acme", "job").next_run_at


def test_a_job_needs_its_tenants_calendar_and_keeps_it_from_being_deleted(cell):
    cell.put_calendar(tenant="other")
    with pytest.raises(Invalid, match="there is no calendar work"):
        cell.put(DAILY)
    cell.put_calendar()
    for free_it in (lambda: cell.put(every(1)), lambda: cell.change("delete")):
        cell.put_calendar()
        cell.put(DAILY)
        with pytest.raises(WrongState, match="the job job names the calendar work"):
            calendars.delete_calendar(cell.store, "acme", "work")
        free_it()
        calendars.delete_calendar(cell.store, "acme", "work")


def test_a_change_touches_no_job_and_no_job_stores_the_dates(cell):
    dates = [str(date(2028, 1, 1) + timedelta(2 * n)) for n in range(1000)]
    cell.put_calendar(*dates)
    stream = cell.put(DAILY).stream
    cell.put_calendar(FRIDAY, *dates)
    assert (cell.job().version, next_run_at(cell)) == (1, START + DAY + 9 * HOUR)
    cell.replan()
    assert cell.job().version == 2
    sizes = cell.sql("SELECT length(state) FROM events WHERE originator_id = %s", stream)
    assert max(sizes) < (400,)
    assert cell.sql("SELECT turn_at FROM calendars") == [(None,)]


@pytest.mark.parametrize("is_replanned", [False, True])
@pytest.mark.parametrize("is_claimed", [False, True])
def test_a_closed_day_stops_runs_that_are_staged_or_claimed_ahead(cell, is_claimed, is_replanned):
    cell.put_calendar()
    cell.put(SECONDS)
    assert times(cell.work(2)) == [1, 2]
    if is_claimed:
        assert cell.node.claim(ahead=5 * SECOND).dispatches
    cell.put_calendar(FRIDAY)
    if is_replanned:
        cell.replan()
    cell.advance(3 * SECOND)
    cell.node.claim()
    assert cell.node.dispatch() == cell.work(3) == []
    assert times(cell.history()) == [1, 2]


def test_a_claim_that_is_relinquished_after_its_job_was_replanned_does_not_run(cell):
    cell.put_calendar()
    cell.put(SECONDS)
    cell.node.claim(ahead=SECOND)
    cell.put_calendar(FRIDAY)
    cell.advance(SECOND)
    # The watermark passes the claim, so that to everyone else it may have been sent.
    cell.sql("UPDATE leases SET released_to = %s", cell.now)
    cell.replan()
    assert cell.node.dispatch() == cell.work(1) == cell.history() == []


def test_a_change_far_ahead_leaves_claims_alone(cell):
    cell.put_calendar()
    cell.put(SECONDS)
    claimed = [dispatch for _, dispatch in cell.node.claim(ahead=2 * SECOND).dispatches]
    cell.put_calendar("2027-12-24")
    cell.replan()
    cell.advance(2 * SECOND)
    assert cell.node.dispatch() == claimed != []


def test_an_outcome_is_recorded_by_the_transaction_that_replans_its_job(cell):
    cell.put_calendar()
    cell.put(SECONDS)
    attempts = cell.deliver(SECOND)
    cell.put_calendar(FRIDAY)
    assert cell.report(attempts) == [True]
    assert cell.run(attempts[0]).following == START + DAY


def test_what_was_due_still_runs_and_is_retried(cell):
    cell.put_calendar()
    cell.put(SECONDS)
    cell.report(cell.deliver(SECOND), FAILED)
    cell.advance(29 * SECOND)
    cell.put_calendar(FRIDAY)
    cell.advance(60 * SECOND)
    assert times(cell.work(20)) == list(range(1, 31))


def test_an_opened_day_runs_from_the_change_on_however_late_it_reaches_the_job(cell):
    cell.put_calendar(FRIDAY)
    cell.put(SECONDS)
    cell.advance(5 * SECOND)
    cell.put_calendar()
    cell.advance(3 * SECOND)
    cell.put_calendar(FRIDAY)
    cell.advance(60 * SECOND)
    cell.replan()
    assert times(cell.work(1)) == [6, 7, 8]


def test_a_dropped_run_replaces_no_running_one(cell):
    cell.put_calendar()
    cell.put(SECONDS, overlap="replace")
    (running,) = cell.deliver(SECOND)
    cell.put_calendar(FRIDAY)
    assert cell.deliver(2 * SECOND) == []
    assert not cell.run(running).cancel_requested


def test_a_one_off_moves_until_it_is_due_and_never_runs_twice(cell):
    cell.put_calendar()
    cell.put(Schedule(at=START + SECOND, calendar="work", on_closed_day="next"))
    cell.put_calendar(FRIDAY)
    assert cell.work(2) == []
    (attempt,) = cell.deliver(DAY)
    cell.put_calendar(FRIDAY, SATURDAY)
    cell.report([attempt])
    cell.put_calendar(FRIDAY, SATURDAY, "2027-01-17")
    cell.replan()
    assert (cell.deliver(3 * DAY), cell.job().status) == ([], "completed")
    assert attempt.scheduled_at == START + DAY + SECOND


def test_a_job_with_no_open_day_left_completes_until_one_is_opened(cell):
    cell.put_calendar()
    cell.put(replace(DAILY, ends_at=START + DAY))
    for dates, status, version in [
        ([FRIDAY], "completed", 3),
        ([FRIDAY, SATURDAY], "completed", 3),
        ([], "active", 4),
    ]:
        cell.put_calendar(*dates)
        cell.replan()
        assert (cell.job().status, cell.job().version) == (status, version)
    assert len(cell.deliver(9 * HOUR)) == 1


def test_a_paused_job_keeps_its_due_run_and_resumes_under_the_new_calendar(cell):
    cell.put_calendar()
    cell.put(SECONDS)
    cell.advance(SECOND)
    cell.change("pause")
    cell.put_calendar(FRIDAY)
    cell.change("resume")
    assert (times(cell.work(3)), next_run_at(cell)) == ([1], START + DAY)


def test_catch_up_and_backfill_keep_off_closed_days(cell):
    cell.put_calendar(weekdays=["SAT", "SUN"])
    cell.put(DAILY, catch_up="all")
    cell.outage(5 * DAY)
    assert times(cell.work(2)) == [(day * DAY + 9 * HOUR) / SECOND for day in (0, 3, 4)]
    assert cell.backfill(START - 7 * DAY, START) == 5


def test_a_stretch_stores_only_the_closed_dates_near_it(cell):
    cell.put_calendar(SATURDAY, *(str(date(2028, 1, 1) + timedelta(2 * n)) for n in range(1000)))
    cell.put(replace(DAILY, on_closed_day="next", cron="0 9 * * FRI,SAT"), catch_up="all")
    cell.outage(3 * DAY)
    assert times(cell.work(2)) == [(day * DAY + 9 * HOUR) / SECOND for day in (0, 2)]
    assert cell.sql("SELECT max(length(state)) < 400 FROM events WHERE topic LIKE 'run.%'") == [
        (True,)
    ]


def test_following_a_calendar_fails_no_precondition(cell):
    def write(version, description):
        definition = Definition(DAILY, HOOK, description=description)
        precondition = Precondition(frozenset({version}))
        return cell.write(JobWrite("acme", "job", definition, b"1", precondition=precondition))

    cell.put_calendar()
    cell.put(DAILY)
    cell.put_calendar(FRIDAY)
    cell.replan()
    cell.put_calendar(SATURDAY)
    assert write(1, "mine").version == 4
    with pytest.raises(PreconditionFailed):
        write(3, "yours")


def test_changes_that_pile_up_are_refused_until_they_have_reached_the_jobs(cell):
    cell.put_calendar()
    cell.put(DAILY)
    for day in range(MAX_PENDING_CHANGES):
        cell.put_calendar(f"2028-01-{day + 1:02}")
    with pytest.raises(WrongState, match="have yet to reach all of its jobs"):
        cell.put_calendar()
    cell.replan()
    cell.put_calendar()


def test_tenants_take_turns_and_an_unreadable_job_stops_nothing(cell, monkeypatch):
    monkeypatch.setattr("commands.duties.replanner._JOBS", 1)
    for tenant, ids in [("a", "123"), ("b", "1")]:
        cell.put_calendar(tenant=tenant)
        streams = [cell.put(DAILY, id=id, tenant=tenant).stream for id in ids]
        cell.put_calendar(FRIDAY, tenant=tenant)
        if tenant == "a":
            cell.sql("UPDATE jobs SET state = 'x' WHERE stream = %s", streams[0])
    replanner = Replanner(cell.store)
    assert replanner.replan() and replanner.replan()
    assert cell.job("1", "b").version == 2
    cell.replan()
    assert [cell.job(id, "a").version for id in "23"] == [2, 2]
    assert cell.sql("SELECT turn_at FROM calendars") == [(None,), (None,)]


def test_a_change_in_progress_survives_a_rebuild_of_the_working_tables(cell):
    cell.put_calendar(FRIDAY)
    cell.put(SECONDS)
    cell.put_calendar()
    working_tables.rebuild(cell.store)
    cell.replan()
    assert times(cell.work(2)) == [1, 2]


@pytest.mark.parametrize("policy", ["skip", "previous", "next"])
def test_each_occurrence_runs_by_the_calendar_of_its_time(cell, policy):
    dice = random.Random(policy)
    schedule = replace(DAILY, cron="0 9 * * MON,TUE,FRI", on_closed_day=policy, jitter=HOUR)
    days = cell.put_calendar().days
    offset = cell.put(schedule).jitter_offset
    expected, started = [], []
    for _ in range(60):
        timetable, since = Timetable(schedule, START, offset, days), cell.now - offset
        # Most steps end just before a run is due, when it is staged and claimed.
        step = (9 * HOUR - SECOND - since) % DAY or dice.choice([2 * SECOND, DAY])
        expected += timetable.between(since, since + step)
        if dice.random() < 0.7:
            cell.replan()
        cell.advance(step)
        cell.report(claimed_ahead := cell.node.dispatch())
        started += claimed_ahead
        if dice.random() < 0.8:
            started += cell.work(0)
            cell.node.claim(ahead=5 * SECOND)
        if dice.random() < 0.5:
            today = date(1970, 1, 1) + timedelta(cell.now // DAY)
            closed = [str(today + timedelta(n)) for n in range(-1, 4) if dice.random() < 0.4]
            days = cell.put_calendar(*closed).days
    cell.replan()
    started += cell.work(0)
    assert sorted(attempt.scheduled_at for attempt in started) == expected
    assert len(expected) > 5


def test_what_passed_in_a_pause_is_counted_under_the_calendar_of_its_time(cell):
    cell.put_calendar()
    cell.put(every(60, calendar="work"))
    cell.change("pause")
    cell.advance(150 * SECOND)
    cell.put_calendar(FRIDAY)
    cell.advance(120 * SECOND)
    cell.put_calendar()
    cell.advance(60 * SECOND)
    cell.change("resume")
    [skipped] = cell.history()
    assert (seconds(skipped.scheduled_at), skipped.occurrences) == (60, 3)
