"""Waiting lease requests, served by the real engine one round at a time."""

import asyncio
from collections import Counter

import pytest

from commands import tenants
from commands.dispatch.claiming.claims import MAX_RUNS
from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.dispatch.queues.queue_delivery import QueueDelivery
from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.errors import Unavailable
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.limits import Limits
from domain.times import SECOND
from tests.support.stepped import LEASE, QUEUE, RETENTION, after
from tests.support.stepped_node import WORKER_LEASE, SteppedPorts, step


class Desk:
    """A web process's side of the engine."""

    def __init__(self, cell, loop):
        self.cell, self.loop = cell, loop
        self.ports, self.requests = SteppedPorts(cell.store, LEASE), LeaseRequests()
        self.delivery = QueueDelivery(self.ports.cell, self.ports.process, self.requests)
        step(self.delivery.held.take_lease())

    def ask(self, tenant="acme", queue=QUEUE.queue, max_runs=10, wait=20):
        async def make():
            wait_ends = self.ports.seconds + wait
            subscription = Subscription(queue, tenant)
            return LeaseRequest(subscription, "worker", max_runs, wait_ends, WORKER_LEASE, ["main"])

        request = self.loop.run_until_complete(make())
        request.is_expired = not wait
        self.requests.add(request)
        self.delivery.admit(request)
        return request

    def leave(self, request):
        request.end_empty()
        self.requests.remove(request)
        self.delivery.dismiss(request)

    def round(self, milliseconds=0):
        """Claim once and dispatch what is due. Gives the store calls that the claims made."""
        self.cell.advance(milliseconds)
        self.ports.seconds += 0.2
        self.ports.cell.claims.calls.clear()
        step(self.delivery.claim_round())
        step(self.delivery.held.dispatch_due())
        step(self.delivery.held.recorder.flush())
        return Counter(self.ports.cell.claims.calls)


@pytest.fixture
def desk(cell):
    loop = asyncio.new_event_loop()
    yield Desk(cell, loop)
    loop.close()


def put_all(cell, lanes, schedule, each=1):
    writes = [
        JobWrite(tenant, None, Definition(schedule, QueueTarget(queue)), b"1")
        for tenant, queue in lanes
        for _ in range(each)
    ]
    job_writes.write_jobs(cell.store, writes, RETENTION)


def got(request):
    """The runs of its answer, or None while it waits."""
    return request.response.result()[0] if request.response.done() else None


def test_one_transaction_serves_many_tenants_own_workers(cell, desk):
    names = [f"t{n}" for n in range(100)]
    put_all(cell, [(name, "work") for name in names], after(0), each=2)
    requests = [desk.ask(name) for name in names]
    assert desk.round()["claim"] == 1
    assert [[run.tenant for run in got(each)] for each in requests] == [[n, n] for n in names]


def test_workers_with_nothing_due_cost_one_look(cell, desk):
    put_all(cell, [(f"t{n}", "work") for n in range(100)], after(3600))
    put_all(cell, [(f"t{n}", "unserved") for n in range(100)], after(0))
    requests = [desk.ask(f"t{n}") for n in range(100)]
    desk.round()
    assert desk.round(100) == {"_added_after": 1}
    assert not any(request.response.done() for request in requests)


def test_runs_are_claimed_ahead_and_handed_over_only_when_due(cell, desk):
    put_all(cell, [("acme", "work")], after(1), each=3)
    request = desk.ask(max_runs=2)
    desk.round()
    assert (len(request.held), got(request)) == (2, None)
    desk.round(SECOND - 1)
    assert got(request) is None
    assert desk.round(1)["claim"] == 0
    assert [run.starts_at for run in got(request)] == [cell.now] * 2
    desk.leave(request)
    following = desk.ask()
    desk.round()
    assert len(got(following)) == 1


def test_claims_ahead_pause_unless_one_was_full(cell, desk):
    for seconds in (1, 2):
        put_all(cell, [("acme", "work")], after(seconds))
    request = desk.ask()
    assert not step(desk.delivery.claim_round())
    assert len(request.held) == 1

    put_all(cell, [("large", "work")], after(1), each=MAX_RUNS + 1)
    requests = [desk.ask("large", max_runs=MAX_RUNS) for _ in range(2)]
    desk.ports.seconds += 1
    assert step(desk.delivery.claim_round())
    assert not step(desk.delivery.claim_round())
    assert [len(each.held) for each in requests] == [MAX_RUNS, 1]


def test_a_request_holds_nothing_that_starts_after_its_wait(cell, desk):
    cell.put(after(2), QUEUE)
    request = desk.ask(wait=1)
    desk.round()
    request.expire()
    assert got(request) == []


def test_a_tenant_with_many_queues_does_not_get_ahead_of_another(cell, desk):
    queues = [f"q{n}" for n in range(MAX_RUNS + 50)]
    put_all(cell, [("large", queue) for queue in queues], after(0))
    cell.advance(1)
    cell.put(after(0), QUEUE, tenant="small")
    large, small = [desk.ask("large", queue) for queue in queues], desk.ask("small")
    desk.round()
    assert len(got(small)) == 1
    assert not all(map(got, large))
    desk.round()
    assert all(map(got, large))


def test_a_limit_holds_across_a_tenants_queues(cell, desk):
    tenants.set_limits(cell.store, "acme", Limits(max_in_flight=3))
    put_all(cell, [("acme", "a"), ("acme", "b")], after(0), each=5)
    requests = [desk.ask(queue="a"), desk.ask(queue="b")]
    desk.round()
    desk.round()
    assert sum(len(got(request) or ()) for request in requests) == 3


def test_a_worker_for_all_tenants_takes_what_their_own_leave(cell, desk):
    put_all(cell, [("acme", "work"), ("other", "work")], after(0), each=3)
    own, fleet = desk.ask(max_runs=2), desk.ask(None)
    desk.round()
    assert [run.tenant for run in got(own)] == ["acme"] * 2
    assert Counter(run.tenant for run in got(fleet)) == {"acme": 1, "other": 3}


@pytest.mark.parametrize("tenant", ["acme", None])
def test_a_request_with_no_wait_is_answered_after_one_look(cell, desk, tenant):
    empty = desk.ask(tenant, wait=0)
    assert got(empty) is None
    desk.round()
    assert got(empty) == []
    desk.leave(empty)
    put_all(cell, [("acme", "work")], after(0), each=MAX_RUNS + 250)
    requests = [desk.ask(tenant, max_runs=250, wait=0) for _ in range(5)]
    desk.round()
    desk.round()
    assert [len(got(request)) for request in requests] == [250] * 5


def test_what_was_held_for_a_worker_that_left_goes_to_the_next_as_its_first_attempt(cell, desk):
    cell.put(after(1), QUEUE)
    first = desk.ask()
    desk.round()
    assert first.held
    desk.leave(first)
    second = desk.ask()
    desk.round(SECOND)
    desk.round()
    assert [run.attempt for run in got(second)] == [1]


def test_an_outage_fails_only_the_requests_that_no_cell_has_looked_for(desk):
    waiting = desk.ask()
    desk.round()
    new = desk.ask("other")
    desk.delivery.on_claim_error(Unavailable("Postgres is unavailable"))
    assert got(waiting) is None
    with pytest.raises(Unavailable):
        got(new)
