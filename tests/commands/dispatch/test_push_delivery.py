"""What a dispatcher claims and when, with the real engine and a sender that only takes notes."""

from collections import Counter
from contextlib import contextmanager

import pytest

from commands.dispatch.capacity import Capacity
from commands.dispatch.lanes import horizon
from commands.dispatch.push_delivery import PushDelivery
from commands.jobs import job_writes
from commands.requests import JobWrite
from commands.runs import outcomes
from domain.errors import Unavailable
from domain.job.definition import Definition
from domain.times import SECOND
from tests.support.stepped import HOOK, LEASE, RETENTION, SUCCEEDED, after
from tests.support.stepped_node import SteppedPorts, step


class Dispatcher:
    def __init__(self, cell, capacity=1000):
        self.cell, self.ports = cell, SteppedPorts(cell.store, LEASE)
        self.prepared, self.sent, self.waiting, self.has_sockets = {}, [], {}, True
        self.delivery = PushDelivery(self.ports.cell, self.ports.process, self, Capacity(capacity))
        self.held = self.delivery.held
        step(self.held.take_lease())

    def round(self, milliseconds=0):
        self.cell.advance(milliseconds)
        self.cell.do_duties()
        self.ports.seconds += 3
        step(self.delivery.claim_round())
        step(self.held.dispatch_due())
        step(self.held.recorder.flush())

    def prepare(self, dispatches, listener):
        self.prepared |= {dispatch.run_id: dispatch for dispatch in dispatches}

    def dispatch(self, run_ids):
        self.sent += [self.prepared.pop(run_id) for run_id in run_ids]

    def drop(self, run_id):
        del self.prepared[run_id]

    def relinquish(self, listener):
        pass

    def abort(self, listener):
        self.sent.clear()

    def backlog(self):
        return self.waiting

    def has_sockets_to_spare(self):
        return self.has_sockets


@pytest.fixture
def dispatcher(cell):
    return Dispatcher(cell)


def herd(cell, count, schedule, tenant="acme"):
    writes = [JobWrite(tenant, None, Definition(schedule, HOOK), b"1")] * count
    job_writes.write_jobs(cell.store, writes, RETENTION)


class Hooked:
    """A store that calls a function after each transaction has committed."""

    def __init__(self, store, hook):
        self.session, self._store, self._hook = store.session, store, hook

    @contextmanager
    def transaction(self):
        with self._store.transaction() as session:
            yield session
        self._hook()


def test_a_run_is_prepared_ahead_sent_when_due_and_recorded(cell, dispatcher):
    cell.put(after(20))
    dispatcher.round()
    assert not dispatcher.prepared
    dispatcher.round(15 * SECOND)
    assert (len(dispatcher.prepared), dispatcher.sent) == (1, [])
    dispatcher.round(5 * SECOND)
    (attempt,) = dispatcher.sent
    dispatcher.delivery.ended(attempt, SUCCEEDED, cell.now + 7, cell.now + 7)
    dispatcher.round(10)
    assert (cell.run(attempt).status, dispatcher.ports.lateness) == ("succeeded", [7])
    assert not dispatcher.delivery.has_attempts_out()


@pytest.mark.parametrize(("size", "claimed"), [(19, 0), (100, 0), (300, 300)])
def test_a_herd_is_claimed_as_early_as_its_size_needs(cell, dispatcher, monkeypatch, size, claimed):
    monkeypatch.setattr(horizon, "_SMALLEST_HERD", 20)
    monkeypatch.setattr(horizon, "_LEAD_FOR_A_RUN", 100)
    herd(cell, size, after(30))
    dispatcher.round()
    assert len(dispatcher.prepared) == claimed


def test_a_process_that_is_short_of_sockets_leaves_runs_to_others_until_the_last_moment(
    cell, dispatcher
):
    dispatcher.has_sockets = False
    cell.put(after(2))
    dispatcher.round()
    assert not dispatcher.prepared
    dispatcher.round(SECOND)
    assert len(dispatcher.prepared) == 1


def test_a_tenant_whose_calls_wait_for_connections_gets_no_more_meanwhile(cell, dispatcher):
    dispatcher.waiting = {"acme": 500}
    for tenant in ("acme", "other"):
        cell.put(after(0), tenant=tenant)
    dispatcher.round()
    assert [attempt.tenant for attempt in dispatcher.sent] == ["other"]
    dispatcher.waiting = {}
    dispatcher.round()
    assert [attempt.tenant for attempt in dispatcher.sent] == ["other", "acme"]


def test_one_tenant_cannot_fill_the_process(cell, dispatcher):
    herd(cell, 1200, after(0), "large")
    for _ in range(4):
        dispatcher.round()
    cell.put(after(0), tenant="small")
    dispatcher.round()
    assert Counter(attempt.tenant for attempt in dispatcher.sent) == {"large": 500, "small": 1}


def test_a_claim_that_is_recalled_before_its_result_arrives_is_never_sent(cell, dispatcher):
    def pause_and_read_the_recall():
        cell.change("pause")
        for _ in range(2):
            step(dispatcher.held.dispatch_due())

    cell.put(after(2))
    dispatcher.ports.cell.claims.store = Hooked(cell.store, pause_and_read_the_recall)
    dispatcher.round()
    assert cell.sql("SELECT 1 FROM recalls") == []
    dispatcher.round(2 * SECOND)
    assert (dispatcher.prepared, dispatcher.sent) == ({}, [])


def test_a_claim_whose_reply_is_lost_is_given_back_and_made_again(cell, dispatcher):
    def lose_the_reply():
        raise Unavailable("the connection broke")

    cell.put(after(0))
    dispatcher.ports.cell.claims.store = Hooked(cell.store, lose_the_reply)
    with pytest.raises(Unavailable) as caught:
        dispatcher.round()
    dispatcher.delivery.on_claim_error(caught.value)
    dispatcher.ports.cell.claims.store = cell.store
    dispatcher.round()
    dispatcher.round()
    assert [attempt.attempt for attempt in dispatcher.sent] == [1]


def test_a_lease_that_ran_out_here_sends_nothing_more_and_frees_its_claims(cell, dispatcher):
    cell.put(after(2))
    dispatcher.round()
    dispatcher.ports.seconds += LEASE / SECOND
    assert not dispatcher.delivery.may_send()
    step(dispatcher.held.take_lease())
    assert not dispatcher.prepared
    assert [attempt.attempt for attempt in cell.deliver(2 * SECOND)] == [1]


def test_an_outcome_that_cannot_be_recorded_stops_no_other(cell, dispatcher, monkeypatch):
    def record(store, reports, real=outcomes.record):
        if any(report.token.run_id == broken.run_id for report in reports):
            raise ValueError("a fault")
        return real(store, reports)

    herd(cell, 5, after(0))
    dispatcher.round()
    broken, *sound = dispatcher.sent
    monkeypatch.setattr(outcomes, "record", record)
    for attempt in dispatcher.sent:
        dispatcher.delivery.ended(attempt, SUCCEEDED, cell.now, cell.now)
    dispatcher.round()
    assert {cell.run(attempt).status for attempt in sound} == {"succeeded"}
    assert dispatcher.ports.unrecorded == 1
