import pytest

from commands import calendars
from commands.jobs import job_actions
from commands.requests import JobFilter, JobWrite, Precondition
from domain.errors import Invalid
from domain.job.pause import PauseTerms
from domain.times import DAY, MINUTE, SECOND
from infra.postgres.admin import working_tables
from tests.support.stepped import START, after, every, seconds


def until(second, note=None):
    return PauseTerms(START + second * SECOND, note)


def times(attempts):
    return [seconds(attempt.scheduled_at) for attempt in attempts]


def test_a_job_resumes_at_the_end_of_its_pause_and_runs_what_is_due_then(cell):
    cell.put(every(2))
    cell.change("pause", terms=until(6, "upgrade"))
    assert cell.deliver(6 * SECOND - 1) == []
    assert (cell.job().status, cell.job().pause_terms) == ("paused", until(6, "upgrade"))
    # The planner comes a little late, as it does in life.
    cell.advance(501)
    assert times(cell.work(2)) == [6, 8]
    assert (cell.job().status, cell.job().pause_terms) == ("active", PauseTerms())


def test_a_one_off_that_fell_due_in_the_pause_runs_at_its_end(cell):
    cell.put(after(1))
    cell.change("pause", terms=until(4))
    assert cell.work(3) == []
    assert times(cell.work(1)) == [1]
    assert cell.job().status == "completed"


def test_another_pause_moves_the_end_or_takes_it_away(cell):
    cell.put(every(2))
    cell.change("pause", terms=until(3600))
    cell.change("pause", terms=until(3))
    assert times(cell.work(4)) == [4]
    cell.change("pause", terms=until(5))
    version = cell.job().version
    cell.change("pause", terms=until(5))
    assert cell.job().version == version
    cell.change("pause")
    assert cell.deliver(MINUTE) == []
    assert cell.job().status == "paused"


@pytest.mark.parametrize("action", ["resume", "delete"])
def test_a_pause_that_was_ended_early_leaves_nothing_for_the_planner(cell, action):
    cell.put(after(0))
    cell.change("pause", terms=until(5))
    cell.change(action)
    assert cell.sql("SELECT plan_at FROM job_cursors") == [(None,)]


def test_the_end_outlasts_an_edit_and_a_rebuild(cell):
    cell.put(every(2))
    cell.change("pause", terms=until(5))
    cell.put(every(3))
    working_tables.rebuild(cell.store)
    assert times(cell.work(6)) == [6]


@pytest.mark.parametrize(("policy", "ran"), [("all", [120, 180, 240]), ("skip", [])])
def test_an_end_that_falls_in_an_outage_is_followed_by_the_catch_up_policy(cell, policy, ran):
    cell.put(every(60), catch_up=policy, catch_up_grace=SECOND)
    cell.change("pause", terms=until(100))
    cell.outage(270 * SECOND)
    assert sorted(times(cell.work(2))) == ran


def test_a_pause_by_filter_leaves_a_paused_job_as_it_is(cell):
    for id in "ab":
        cell.put(every(60), id=id)
    cell.change("pause", "a", terms=PauseTerms(note="broken"))
    assert job_actions.change_jobs(cell.store, JobFilter(None), "pause", False, terms=until(5)) == 1
    cell.deliver(5 * SECOND)
    assert (cell.job("a").pause_note, cell.job("b").status) == ("broken", "active")


@pytest.mark.parametrize("terms", [until(0), PauseTerms(START + 40_000 * DAY)])
def test_an_end_must_lie_ahead_and_within_reach(cell, terms):
    cell.put(every(60))
    with pytest.raises(Invalid):
        cell.change("pause", terms=terms)
    with pytest.raises(Invalid):
        job_actions.change_jobs(cell.store, JobFilter(None), "pause", True, terms=terms)


@pytest.mark.parametrize(
    ("policy", "ran"), [("all", [120, 180, 240]), ("once", [240]), ("skip", [])]
)
@pytest.mark.parametrize("request_", ["edit", "pause", "pause by filter"])
def test_a_request_that_comes_before_the_planner_finds_the_pause_ended(cell, request_, policy, ran):
    definition = {"catch_up": policy, "catch_up_grace": SECOND}
    cell.put(every(60), **definition)
    cell.change("pause", terms=until(100))
    cell.outage(270 * SECOND)
    if request_ == "edit":
        cell.put(every(3600), **definition)
    else:
        if request_ == "pause":
            cell.change("pause")
        else:
            assert job_actions.change_jobs(cell.store, JobFilter(None), "pause", False) == 1
        assert (cell.deliver(), cell.job().status) == ([], "paused")
        cell.change("resume")
    assert sorted(times(cell.work(2))) == ran
    assert sum(run.occurrences for run in cell.history() if seconds(run.scheduled_at) > 100) == 3


@pytest.mark.parametrize("is_replanned", [False, True])
@pytest.mark.parametrize(("policy", "ran"), [("all", [120, 180]), ("skip", [])])
def test_changes_of_a_calendar_around_the_end_each_apply_from_their_time(
    cell, monkeypatch, is_replanned, policy, ran
):
    monkeypatch.setattr(calendars, "_JOBS_AT_ONCE", 50 if is_replanned else 0)
    today = "2027-01-15"
    cell.put_calendar(today)
    cell.put(every(60, calendar="work"), catch_up=policy, catch_up_grace=SECOND)
    cell.change("pause", terms=until(100))
    cell.node.stop()
    cell.advance(50 * SECOND)
    cell.put_calendar()
    cell.advance(189 * SECOND)
    cell.put_calendar(today)
    cell.advance(100 * SECOND)
    cell.node = cell.start_node()
    assert sorted(times(cell.work(2))) == ran
    later = [run for run in cell.history() if seconds(run.scheduled_at) > 100]
    assert sum(run.occurrences for run in later) == 2


@pytest.mark.parametrize("action", ["edit", "resume"])
def test_the_version_that_can_be_read_matches_until_the_end_is_stored(cell, action):
    definition = cell.put(every(60)).definition
    cell.change("pause", terms=until(100))
    cell.advance(101 * SECOND)
    matching = Precondition(frozenset({cell.job().version}))
    if action == "edit":
        answered = cell.write(JobWrite("acme", "job", definition, b"2", precondition=matching))
    else:
        answered = job_actions.change_job(cell.store, "acme", "job", "resume", matching, False).job
    assert (answered.status, answered) == ("active", cell.job())
