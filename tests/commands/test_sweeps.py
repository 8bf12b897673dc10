"""A change to a job with a backlog touches few runs, applies at once, and is finished by sweeps."""

import pytest

from commands import locked_jobs
from commands.dispatch.push_delivery import AHEAD
from commands.duties import sweeper
from commands.jobs import job_actions
from commands.requests import JobFilter
from domain.job.definition import OnFailure
from domain.job.retry import RetryPolicy
from domain.job.target import QueueTarget
from domain.times import SECOND
from infra.postgres.admin import working_tables
from infra.postgres.tables import runs
from tests.commands.test_races import claim_for, pause, race
from tests.support.stepped import FAILED, HOOK, QUEUE, START, every, seconds

BACKLOG = 300
FEW = 60


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(locked_jobs, "_MAX_RUNS_PER_JOB", 10)
    monkeypatch.setattr(sweeper, "_MAX_RUNS", 50)


@pytest.fixture
def rows_read(monkeypatch):
    """Gets an item for each open run that is read from Postgres."""
    read, decode = [], runs.decode_run
    monkeypatch.setattr(runs, "decode_run", lambda state: read.append(state) or decode(state))
    return read


def put(cell, target=HOOK, **more):
    return cell.put(every(2, starts_at=START - 2 * BACKLOG * SECOND), target, **more)


def with_backlog(cell, target=HOOK, id="job", tenant="acme", **definition):
    put(cell, target, id=id, tenant=tenant, **definition)
    assert cell.backfill(START - 2 * BACKLOG * SECOND, START, id, tenant) == BACKLOG


def count(cell, condition="true"):
    return cell.sql(f"SELECT count(*) FROM open_runs WHERE {condition}")[0][0]


def sweep_to_the_end(cell):
    while cell.sweeper.sweep():
        pass


def claim_without_sweeping(cell, **more):
    while (claimed := cell.node.claim(**more)).unreconciled and not claimed.dispatches:
        pass
    return cell.node.dispatch()


@pytest.mark.parametrize(
    "command",
    [
        lambda cell: cell.change("pause"),
        lambda cell: cell.change("delete"),
        lambda cell: put(cell, QUEUE),
        lambda cell: put(cell, payload=b"2"),
        lambda cell: job_actions.change_jobs(cell.store, JobFilter("acme"), "pause", False),
    ],
)
def test_a_command_and_each_sweep_read_few_runs(cell, rows_read, command):
    with_backlog(cell)
    assert len(cell.deliver(capacity=5)) == 5
    for action in (command, lambda cell: cell.sweeper.sweep()):
        rows_read.clear()
        action(cell)
        assert 0 < len(rows_read) < FEW


def test_a_trigger_under_an_overlap_policy_reads_few_runs(cell, rows_read):
    with_backlog(cell, overlap="queue")
    rows_read.clear()
    run = cell.trigger()
    assert len(rows_read) < FEW
    assert [attempt.run_id for attempt in cell.deliver()] == [run.id]


def test_reaching_pause_after_reads_few_runs(cell, rows_read):
    with_backlog(cell, retry=RetryPolicy(1), on_failure=OnFailure(pause_after=1))
    attempts = cell.deliver(capacity=1)
    rows_read.clear()
    cell.report(attempts, FAILED)
    assert len(rows_read) < FEW
    assert cell.job().paused_reason == "failures"
    assert claim_without_sweeping(cell) == []


@pytest.mark.parametrize("action", ["pause", "delete"])
def test_nothing_starts_before_the_sweep(cell, action):
    with_backlog(cell)
    cell.do_duties()
    cell.advance(1)
    assert len(cell.node.claim(capacity=50, ahead=AHEAD).dispatches) == 50
    cell.change(action)
    cell.advance(10 * SECOND)
    assert claim_without_sweeping(cell) == []
    assert {run.trigger for run in cell.history()} == {"backfill"}


def test_a_pause_takes_back_a_claim_in_progress_of_a_run_that_it_left_out(cell):
    with_backlog(cell)
    # The oldest runs are in flight, so the pause and the next claim lock different ones.
    assert len(cell.deliver(capacity=BACKLOG - 1)) == BACKLOG - 1
    cell.sql("UPDATE open_runs SET scheduled_at = scheduled_at - 1000000000 WHERE running")
    cell.advance(1)
    race(cell, claim_for(cell.node), pause)
    assert cell.node.held
    assert cell.node.dispatch() == []


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_resumed_backlog_runs_whole(cell, rebuilt):
    with_backlog(cell)
    cell.change("pause")
    sweep_to_the_end(cell)
    assert count(cell, "lane IS NOT NULL") == 0
    cell.change("resume")
    cell.sweeper.sweep()
    if rebuilt:
        working_tables.rebuild(cell.store)
    assert len(cell.work(0)) == BACKLOG


def test_a_deleted_backlog_is_cancelled_and_not_inherited(cell):
    with_backlog(cell)
    cell.change("delete")
    put(cell, overlap="queue")
    assert [seconds(attempt.scheduled_at) for attempt in cell.work(2)] == [2]
    assert sum(run.status == "cancelled" for run in cell.history()) == BACKLOG


def test_a_backlog_follows_its_job_to_another_queue(cell):
    with_backlog(cell, QUEUE)
    put(cell, QueueTarget("other"))
    cell.node.claim(QUEUE.queue, capacity=20)
    assert cell.node.dispatch() == []
    assert len(cell.deliver(lane="other", capacity=1000)) == BACKLOG


def test_a_new_overlap_policy_lets_one_run_go_at_a_time(cell):
    with_backlog(cell)
    on_time = cell.deliver(2 * SECOND, capacity=1)
    put(cell, overlap="queue")
    assert claim_without_sweeping(cell, capacity=20) == cell.deliver() == []
    cell.report(on_time)
    assert [seconds(attempt.scheduled_at) for attempt in cell.deliver()] == [-2 * BACKLOG]


def test_tenants_are_swept_in_turn(cell):
    for tenant in ("acme", "other"):
        with_backlog(cell, tenant=tenant)
        cell.change("delete", tenant=tenant)
    cell.sweeper.sweep()
    cell.sweeper.sweep()
    assert count(cell, "tenant = 'acme'") == count(cell, "tenant = 'other'") == BACKLOG - 10 - 50
