"""Which runs start under throttles and rates, and what the waiting ones cost."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands import tenants, throttles
from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.errors import Invalid, WrongState
from domain.ids import throttle_stream
from domain.job import lifecycle
from domain.job.definition import Definition, OnFailure
from domain.job.retry import RetryPolicy
from domain.limits import PERMIT_LASTS, Limits
from domain.times import SECOND
from infra.postgres.admin import working_tables
from tests.commands.dispatch.test_queue_delivery import Desk
from tests.support.stepped import FAILED, HOOK, QUEUE, RETENTION, after, every
from tests.support.waiting import wait_until


@pytest.fixture
def desk(cell):
    loop = asyncio.new_event_loop()
    yield Desk(cell, loop)
    loop.close()


def throttle(cell, in_flight=None, rate=None, name="partner"):
    throttles.put_throttle(cell.store, "acme", name, Limits(in_flight, rate))


def herd(cell, count, target=HOOK, throttle="partner", **more):
    definition = Definition(after(0), target, throttle=throttle, **more)
    job_writes.write_jobs(cell.store, [JobWrite("acme", None, definition, b"1")] * count, RETENTION)


def start(node):
    node.claim()
    return node.dispatch()


def claims_made(node):
    return node.ports.cell.claims.calls.count("claim")


@pytest.mark.parametrize("whose", ["tenant", "throttle"])
def test_a_rate_is_a_cap_across_nodes_and_is_nearly_reached(cell, whose):
    throttle(cell, rate=5 if whose == "throttle" else None)
    tenants.set_limits(cell.store, "acme", Limits(None, 5 if whose == "tenant" else None))
    herd(cell, 30)
    cell.start_node()
    starts = []
    for _ in range(80):
        starts += [cell.now for node in cell.nodes for _ in start(node)]
        cell.advance(50)
    assert len(starts) == 20
    assert min(b - a for a, b in zip(starts, starts[5:], strict=False)) > SECOND


def test_a_late_attempt_does_not_bunch_with_the_next(cell):
    throttle(cell, rate=1)
    herd(cell, 3)
    slow = cell.start_node()
    assert slow.claim().dispatches
    assert cell.deliver(1500) == []
    assert len(slow.dispatch()) == 1
    assert cell.deliver(SECOND) == []
    assert len(cell.deliver(50)) == 1


def test_an_attempt_that_outlasts_its_permit_goes_back_unsent(cell):
    throttle(cell, rate=1)
    herd(cell, 1)
    assert cell.node.claim().dispatches
    cell.advance(PERMIT_LASTS + 1)
    assert cell.node.dispatch() == []
    assert [attempt.attempt for attempt in cell.deliver()] == [1]


def test_a_throttle_covers_every_target_and_holds_with_the_tenants_limits(cell):
    throttle(cell, in_flight=2)
    tenants.set_limits(cell.store, "acme", Limits(max_in_flight=3))
    herd(cell, 1, QUEUE)
    (leased,) = cell.deliver(lane=QUEUE.queue)
    herd(cell, 5)
    assert len(cell.deliver()) == 1
    cell.advance(1)
    herd(cell, 5, throttle=None)
    assert [cell.run(attempt).throttle for attempt in cell.deliver(1)] == [None]
    cell.report([leased])
    assert [cell.run(attempt).throttle for attempt in cell.deliver()] == ["partner"]


@pytest.mark.parametrize("limits", [(1, None), (None, 0.01), (0, None), (None, 0)])
def test_a_blocked_lane_costs_no_claim_delays_no_other_and_wakes_at_a_change(cell, limits):
    throttle(cell, *limits)
    herd(cell, 50, priority="high")
    cell.start_node()
    started = [attempt for _ in range(2) for node in cell.nodes for attempt in start(node)]
    assert len(started) == (0 not in limits)
    before = list(map(claims_made, cell.nodes))
    for _ in range(10):
        cell.advance(100)
        assert not any(start(node) for node in cell.nodes)
    assert list(map(claims_made, cell.nodes)) == before
    cell.put(after(0), id="free", priority="low")
    assert [attempt.job_id for attempt in cell.deliver(capacity=1)] == ["free"]
    throttle(cell)
    assert len(start(cell.node)) == 50 - len(started)


def test_many_throttled_lanes_leave_room_for_runs_with_no_throttle(cell):
    for number in range(40):
        throttle(cell, name=f"t{number}")
        herd(cell, 1, throttle=f"t{number}")
    cell.advance(1)
    cell.put(after(0), id="free")
    assert "free" in [attempt.job_id for attempt in cell.deliver(capacity=2)]


def test_a_queues_worker_takes_runs_by_priority_across_throttles(cell, desk):
    def take_one():
        request = desk.ask(max_runs=1, wait=0)
        desk.round()
        desk.leave(request)
        return [attempt.job_id for attempt in request.response.result()[0]]

    throttle(cell, in_flight=2)
    for id in ("low", "high", "high-2", "high-3", "medium"):
        cell.advance(1)
        name = "partner" if "high" in id else None
        cell.put(after(0), QUEUE, id=id, priority=id.partition("-")[0], throttle=name)
    assert [take_one() for _ in range(5)] == [["high"], ["high-2"], ["medium"], ["low"], []]


def test_a_worker_that_comes_later_finds_the_throttled_runs(cell, desk):
    throttle(cell, in_flight=5)
    desk.ask(queue="other")
    for _ in range(2):
        herd(cell, 1, QUEUE)
        desk.round()
        request = desk.ask(wait=0)
        desk.round()
        assert len(request.response.result()[0]) == 1
        desk.leave(request)


def test_waiting_runs_follow_their_job_to_another_throttle(cell):
    throttle(cell, in_flight=0)
    cell.put(every(1))
    assert len(cell.work(1)) == 1
    cell.put(every(1), throttle="partner")
    assert cell.work(3) == []
    cell.put(every(1))
    throttles.delete_throttle(cell.store, "acme", "partner")
    assert len(cell.work(0)) == 3


def test_a_notice_is_not_held_by_its_jobs_throttle(cell):
    throttle(cell, rate=0.001)
    cell.put(after(0), throttle="partner", on_failure=OnFailure(HOOK), retry=RetryPolicy(1))
    triggers = Counter(cell.run(attempt).trigger for attempt in cell.work(0, FAILED))
    assert triggers == {"schedule": 1, "notification": 1}


def test_a_deletion_waits_for_a_write_that_names_the_throttle(cell):
    throttle(cell)
    write = JobWrite("acme", "job", Definition(every(60), HOOK, throttle="partner"), b"1")
    with ThreadPoolExecutor(1) as thread:
        with cell.store.transaction() as session:
            assert throttles.lock_named(session, [write]) == {throttle_stream("acme", "partner")}
            deleting = thread.submit(throttles.delete_throttle, cell.store, "acme", "partner")
            wait_until(lambda: cell.sql(_WAITING_FOR_A_LOCK))
            session.append_all([_created(write, cell.now)])
        with pytest.raises(WrongState, match="the job job names"):
            deleting.result()


_WAITING_FOR_A_LOCK = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def _created(write, now):
    draft = lifecycle.Draft(write.definition, write.payload)
    return lifecycle.create(
        "acme", "job", draft, paused=False, deleted=None, now=now, retention=RETENTION
    )


def test_a_rebuild_keeps_the_throttles_and_who_names_them(cell):
    for name in ("partner", "gone"):
        throttle(cell, in_flight=1, name=name)
    throttles.delete_throttle(cell.store, "acme", "gone")
    cell.put(every(60), throttle="partner")
    working_tables.rebuild(cell.store)
    assert [each.name for each in throttles.list_throttles(cell.store, "acme", "", 9)] == [
        "partner"
    ]
    with pytest.raises(WrongState):
        throttles.delete_throttle(cell.store, "acme", "partner")
    cell.change("delete")
    throttles.delete_throttle(cell.store, "acme", "partner")
    with pytest.raises(Invalid, match="no throttle partner"):
        cell.put(every(60), throttle="partner")


def test_a_tenant_has_only_so_many_throttles(cell, monkeypatch):
    monkeypatch.setattr(throttles, "MAX_THROTTLES", 1)
    throttle(cell)
    throttle(cell, in_flight=1)
    with pytest.raises(Invalid, match="may have 1 throttles"):
        throttle(cell, name="another")


def test_a_rebuild_of_the_working_tables_forgets_no_start(cell):
    throttle(cell, rate=0.5)
    herd(cell, 3)
    assert len(cell.deliver()) == 1
    working_tables.rebuild(cell.store)
    assert cell.start_node().claim().dispatches == []
    assert len(cell.work(4)) == 2
