"""A job that nobody serves stops costing rows, and loses no occurrence by it."""

import pytest

from commands import locked_jobs
from commands.moves import outages
from commands.requests import RunFilter
from commands.runs import run_actions
from domain.ids import FIRST_ID
from domain.job_runs import backlog
from domain.job_runs.catch_up import Outage, Present
from domain.request_key import RequestKey
from domain.times import SECOND
from infra.postgres.admin import status, working_tables
from tests.support.stepped import QUEUE, START, every, seconds

FEW = 100


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(backlog, "_MAX_UNSTARTED", 20)
    monkeypatch.setattr(backlog, "_LARGE_STEP", 40)


def count(cell, table="open_runs"):
    return cell.sql(f"SELECT count(*) FROM {table}")[0][0]


def idle(cell, for_seconds):
    """Time passes with the duties at work, and no worker."""
    for _ in range(for_seconds // 10):
        cell.advance(10 * SECOND)
        cell.do_duties()


def drain(cell, limit=100):
    """A worker takes all that is due. Gives the occurrences in the order that it got them."""
    order = []
    while started := cell.deliver(lane=QUEUE.queue, capacity=limit):
        assert count(cell) < 2 * FEW
        cell.report(started)
        order += [seconds(attempt.scheduled_at) for attempt in started]
    return order


def test_it_costs_no_row_or_event_and_is_still_counted(cell):
    cell.put(every(1), QUEUE)
    idle(cell, 100)
    rows, events = count(cell), count(cell, "events")
    idle(cell, 300)
    assert (count(cell), count(cell, "events")) == (rows, events)
    assert rows < FEW
    assert status.backlog(cell.store) == (400, 399)


@pytest.mark.parametrize("limit", [7, 100])
def test_a_worker_that_returns_gets_each_occurrence_in_order_with_no_wait(cell, limit):
    cell.put(every(1), QUEUE, catch_up="skip", catch_up_grace=SECOND)
    idle(cell, 300)
    assert drain(cell, limit) == list(range(1, 301))
    assert status.backlog(cell.store) == (0, 0)


@pytest.mark.parametrize("overlap", ["allow", "queue"])
def test_it_keeps_its_order_through_a_pause_and_a_rebuild(cell, overlap):
    cell.put(every(1), QUEUE, overlap=overlap)
    idle(cell, 90)
    cell.change("pause")
    idle(cell, 10)
    assert count(cell) < 50
    working_tables.rebuild(cell.store)
    cell.change("resume")
    idle(cell, 10)
    assert drain(cell, 7) == [*range(1, 91), *range(101, 111)]


def test_under_queue_a_later_run_waits_for_a_stretch_that_the_expander_has_not_reached(cell):
    cell.put(every(1), QUEUE, overlap="queue")
    idle(cell, 70)
    cell.put(every(2), QUEUE, overlap="queue")
    idle(cell, 10)
    order = []
    while cell.node.claim(QUEUE.queue).dispatches:
        cell.report(started := cell.node.dispatch())
        order += [seconds(attempt.scheduled_at) for attempt in started]
    assert 0 < len(order) < 70
    assert order + drain(cell) == [*range(1, 71), 72, 74, 76, 78, 80]


def test_what_expires_while_it_has_no_run_stands_in_history(cell):
    cell.put(every(1), QUEUE, expires_after=100 * SECOND)
    idle(cell, 300)
    assert count(cell) < FEW
    assert drain(cell) == list(range(200, 301))
    assert sum(run.skip_reason == "expired" for run in cell.history()) == 199


def test_an_outage_misses_only_its_own_part(cell):
    cell.put(every(1), QUEUE, catch_up="skip", catch_up_grace=10 * SECOND)
    idle(cell, 200)
    cell.outage(100 * SECOND)
    idle(cell, 100)
    assert sorted(drain(cell)) == [*range(1, 201), *range(290, 401)]


def test_catch_up_gets_runs_as_it_drains_and_holds_up_nothing_later(cell):
    cell.put(every(1), QUEUE, catch_up="all", catch_up_grace=30 * SECOND)
    cell.outage(400 * SECOND)
    cell.do_duties()
    assert count(cell) < FEW
    assert status.backlog(cell.store)[0] == 400
    assert drain(cell, 31) == [*range(370, 401), *range(1, 370)]


@pytest.mark.parametrize(("policy", "missed"), [("skip", []), ("once", [289]), ("all", None)])
def test_a_move_leaves_it_with_the_outages_of_its_own_cell(cell, policy, missed):
    cell.put(every(1), QUEUE, catch_up=policy, catch_up_grace=10 * SECOND)
    idle(cell, 200)
    cell.outage(100 * SECOND)
    theirs = Outage(START + 100 * SECOND, START + 190 * SECOND)
    with cell.store.transaction() as session:
        runs = session.runs.open_page("acme", FIRST_ID, 1000)
        outages.reconcile(session, runs, Present(cell.now, (theirs,)))
    cell.sql("UPDATE outages SET began = %s, ended = %s", theirs.began, theirs.ended)
    missed = list(range(201, 290)) if missed is None else missed
    assert sorted(drain(cell)) == [*range(1, 201), *missed, *range(290, 301)]
    assert [seconds(r.scheduled_at) for r in cell.history() if r.trigger == "catch_up"] == missed


@pytest.mark.parametrize("key", [None, RequestKey.of("key", ("cancel",), None)])
@pytest.mark.parametrize("paused", [False, True])
def test_a_filtered_cancel_counts_and_takes_just_the_occurrences_in_its_range(cell, paused, key):
    cell.put(every(1), QUEUE)
    idle(cell, 200)
    if paused:
        cell.change("pause")
    wanted = RunFilter("acme", "job", start=START + 11 * SECOND, end=START + 151 * SECOND)
    assert run_actions.cancel_runs(cell.store, wanted, True) == 140
    assert run_actions.cancel_runs(cell.store, wanted, False, key) == 140
    cell.change("resume")
    assert drain(cell) == [*range(1, 11), *range(151, 201)]
    assert sum(run.occurrences for run in cell.history() if run.status == "cancelled") == 140


def test_catch_up_that_has_no_runs_yet_is_cancelled_by_its_trigger(cell):
    cell.put(every(1), QUEUE, catch_up="all", catch_up_grace=30 * SECOND)
    cell.outage(400 * SECOND)
    cell.do_duties()
    # The first two were staged before the outage, and become catch-up runs at their first claim.
    assert run_actions.cancel_runs(cell.store, RunFilter("acme", trigger="catch_up"), False) == 367
    assert sorted(drain(cell)) == [1, 2, *range(370, 401)]


def test_a_delete_cancels_all_of_it(cell):
    cell.put(every(1), QUEUE)
    idle(cell, 200)
    cell.change("delete")
    assert count(cell) == 0
    assert sum(run.occurrences for run in cell.history() if run.status == "cancelled") == 200


def test_a_new_job_of_the_same_id_inherits_none_of_it(cell, monkeypatch):
    cell.put(every(1), QUEUE)
    idle(cell, 100)
    cell.change("pause")
    # The changes do not reach the stretch, and the expander comes before the sweeper.
    monkeypatch.setattr(locked_jobs, "_MAX_RUNS_PER_JOB", 2)
    cell.change("delete")
    cell.put(every(60), QUEUE)
    assert drain(cell) == []
    assert sum(run.occurrences for run in cell.history() if run.status == "cancelled") == 100
