import pytest

from commands.duties import planner
from commands.requests import RunFilter
from commands.runs import run_actions
from domain.errors import WrongState
from domain.times import DAY, HOUR, SECOND
from tests.support.stepped import LEASE, QUEUE, START, after, every, seconds


def times(runs, trigger):
    started = [run for run in runs if run.attempt and run.trigger == trigger]
    return [seconds(run.scheduled_at) for run in started]


def missed(runs):
    return sum(run.occurrences for run in runs if run.skip_reason == "missed")


@pytest.mark.parametrize("overlap", ["allow", "queue"])
@pytest.mark.parametrize(
    ("policy", "caught_up"), [("skip", []), ("once", [28]), ("all", list(range(3, 29)))]
)
def test_the_policy_decides_what_an_outage_missed(cell, policy, caught_up, overlap):
    cell.put(every(1), catch_up=policy, catch_up_grace=3 * SECOND, overlap=overlap)
    cell.work(2)
    cell.outage(30 * SECOND)
    cell.work(1)
    runs = cell.history()
    assert times(runs, "catch_up") == caught_up
    assert times(runs, "schedule") == [1, 2, 29, 30, 31, 32, 33]
    assert missed(runs) == 26 - len(caught_up)


def test_catch_up_goes_oldest_first_behind_on_time_runs(cell):
    cell.put(every(1), catch_up="all", catch_up_grace=SECOND)
    cell.put(after(30), id="on-time")
    cell.do_duties()
    cell.outage(30 * SECOND + 500)
    # The planner is back before the expander.
    planner.plan(cell.store)
    order = []
    for _ in range(30):
        cell.node.claim(capacity=1)
        order += cell.node.dispatch()
    order += cell.work(0)
    assert order[0].job_id == "on-time"
    in_order = [seconds(attempt.scheduled_at) for attempt in order]
    assert [time for time in in_order if time < 30] == list(range(1, 30))


def test_a_month_of_missed_seconds_takes_a_few_rows(cell):
    cell.put(every(1), catch_up_grace=SECOND)
    cell.outage(30 * DAY)
    assert len(cell.work(0)) == 3
    assert sum(run.occurrences for run in cell.history()) == 30 * DAY // SECOND
    assert len(cell.history()) < 10


def test_an_outage_within_the_grace_misses_nothing(cell):
    cell.put(every(10), catch_up="skip")
    cell.outage(59 * SECOND)
    cell.work(0)
    assert times(cell.history(), "schedule") == [10, 20, 30, 40, 50]


def test_lateness_with_no_outage_skips_nothing(cell):
    cell.put(every(600), QUEUE, catch_up="skip", catch_up_grace=SECOND)
    assert len(cell.deliver(HOUR, QUEUE.queue)) == 6


def test_there_is_no_outage_while_any_lease_stands(cell):
    cell.put(every(10), catch_up="skip", catch_up_grace=SECOND)
    cell.node.crash()
    cell.advance(LEASE - 1)
    cell.node = cell.start_node()
    assert len(cell.work(0)) == 5


@pytest.mark.parametrize(("policy", "outcome"), [("skip", "skipped"), ("once", "succeeded")])
def test_a_missed_one_off_obeys_the_policy(cell, policy, outcome):
    cell.put(after(5), catch_up=policy)
    cell.outage(HOUR)
    cell.work(0)
    assert (cell.job().status, cell.job().outcome) == ("completed", outcome)


@pytest.mark.parametrize("change", ["pause", "edit"])
def test_once_runs_the_latest_missed_though_the_job_changed_in_the_outage(cell, change):
    cell.put(every(10), catch_up_grace=SECOND)
    cell.node.stop()
    cell.advance(35 * SECOND)
    cell.change("pause") if change == "pause" else cell.put(every(3600), catch_up_grace=SECOND)
    cell.advance(30 * SECOND)
    cell.node = cell.start_node()
    cell.do_duties()
    cell.change("resume")
    cell.work(0)
    assert times(cell.history(), "catch_up") == [30]
    assert missed(cell.history()) == 2


def test_once_runs_one_though_commands_are_served_in_the_outage(cell):
    cell.put(every(2), catch_up_grace=SECOND)
    cell.do_duties()
    cell.node.stop()
    for edit in range(3):
        cell.advance(4 * SECOND)
        cell.put(every(2), catch_up_grace=SECOND, payload=b"%d" % edit)
    cell.node = cell.start_node()
    cell.work(0)
    assert times(cell.history(), "catch_up") == [10]


def test_cancelled_catch_up_stands_in_history_and_is_not_retried_as_one_run(cell):
    cell.put(every(10, ends_at=START + 100 * SECOND), catch_up="all")
    cell.outage(HOUR)
    planner.plan(cell.store)
    run_actions.cancel_runs(cell.store, RunFilter("acme"), False)
    (run,) = cell.history()
    assert (run.status, run.occurrences) == ("cancelled", 10)
    with pytest.raises(WrongState, match="backfill"):
        cell.retry(run.id)


def test_what_falls_due_after_an_outage_does_not_wait_for_the_catch_up(cell):
    cell.put(every(600), catch_up="all")
    cell.outage(2 * HOUR - SECOND)
    # The planner has many jobs to go through, and comes to this one late.
    cell.advance(9 * SECOND)
    planner.plan(cell.store)
    cell.node.claim()
    assert [seconds(attempt.scheduled_at) for attempt in cell.node.dispatch()] == [7200]
