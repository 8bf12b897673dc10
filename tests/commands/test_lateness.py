"""The notice `late`, with the real store and duties. No dispatcher looks at the runs that wait."""

import json

import pytest

from commands import locked_jobs, tenants, throttles
from commands.duties.pruner import Pruner
from domain.job.definition import OnFailure
from domain.job.target import QueueTarget
from domain.limits import Limits
from domain.times import DAY, SECOND
from infra.postgres.admin import working_tables
from tests.support.stepped import HOOK, QUEUE, RETENTION, after, every

ALERTS = QueueTarget("alerts")
WATCHED = OnFailure(ALERTS, late_after=30 * SECOND)


def notices(cell, for_seconds=0):
    """Lets that much time pass, and returns the events of the notices that a worker then gets."""
    for _ in range(for_seconds // 10):
        cell.advance(10 * SECOND)
        cell.do_duties()
    attempts = cell.deliver(lane=ALERTS.queue)
    cell.report(attempts)
    return [json.loads(attempt.payload)["event"] for attempt in attempts]


def serve(cell):
    while started := cell.deliver(lane=QUEUE.queue):
        cell.report(started)


def test_a_backlog_with_no_worker_is_one_spell_through_a_rebuild(cell):
    cell.put(every(1), QUEUE, on_failure=WATCHED)
    assert notices(cell, 30) == []
    assert notices(cell, 10) == ["late"]
    working_tables.rebuild(cell.store)
    assert notices(cell, 60) == []
    serve(cell)
    assert notices(cell) == ["recovered"]
    working_tables.rebuild(cell.store)
    assert notices(cell, 40) == ["late"]


def test_a_backlog_that_is_too_long_for_an_edit_to_load_is_watched_too(cell, monkeypatch):
    monkeypatch.setattr(locked_jobs, "_MAX_RUNS_PER_JOB", 2)
    cell.put(every(1), QUEUE)
    notices(cell, 20)
    cell.put(every(1), QUEUE, on_failure=WATCHED)
    assert notices(cell, 40) == ["late"]
    due = [run for run in cell.history() if not run.notice]
    assert len(due) > 10 and all(run.timeliness == "late" for run in due)


def test_a_run_that_a_throttle_holds_is_late(cell):
    throttles.put_throttle(cell.store, "acme", "partner", Limits(0, None))
    cell.put(after(0), throttle="partner", on_failure=WATCHED)
    assert notices(cell, 40) == ["late"]


def test_a_run_that_waits_for_its_predecessor_is_late(cell):
    cell.put(every(10), overlap="queue", on_failure=WATCHED)
    assert len(cell.deliver(10 * SECOND)) == 1
    assert notices(cell, 40) == []
    assert notices(cell, 10) == ["late"]


def test_a_notice_is_the_next_run_that_the_tenants_limit_lets_start(cell):
    tenants.set_limits(cell.store, "acme", Limits(1, None))
    cell.put(every(10), on_failure=OnFailure(HOOK, late_after=30 * SECOND))
    first = cell.deliver(10 * SECOND)
    notices(cell, 50)
    cell.report(first)
    (second,) = cell.deliver()
    assert json.loads(second.payload)["event"] == "late"


@pytest.mark.parametrize("catch_up", ["skip", "once", "all"])
def test_an_outage_is_one_spell(cell, catch_up):
    cell.put(every(10), QUEUE, catch_up=catch_up, on_failure=WATCHED)
    cell.outage(600 * SECOND)
    assert notices(cell) == ["late"]
    for _ in range(3):
        serve(cell)
        cell.advance(10 * SECOND)
    assert notices(cell) == ["recovered"]


def test_a_run_that_a_claim_reaches_before_the_reaper_is_late_all_the_same(cell):
    cell.put(after(0), on_failure=WATCHED)
    cell.advance(31 * SECOND)
    assert cell.node.claim().unreconciled
    assert len(cell.deliver()) == 1
    assert notices(cell) == ["late"]


def test_the_run_that_a_spell_is_rebuilt_from_is_not_pruned(cell):
    cell.put(every(86400 * 30), QUEUE, on_failure=WATCHED)
    cell.trigger()
    assert notices(cell, 40) == ["late"]
    serve(cell)
    cell.advance(RETENTION + DAY)
    cell.sql("DELETE FROM outbox")
    Pruner(cell.store, RETENTION).prune()
    working_tables.rebuild(cell.store)
    cell.trigger()
    serve(cell)
    assert notices(cell) == ["recovered"]
