"""Priorities, fairness, limits and secrets: which runs a claim takes, and with what."""

from collections import Counter

from commands import tenants
from commands.dispatch.push_delivery import AHEAD
from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.ids import job_stream
from domain.job.definition import Definition
from domain.limits import Limits
from domain.times import DAY, SECOND
from tests.support.stepped import HOOK, RETENTION, START, after, every


def herd(cell, count, tenant="acme", payload=b"1", **definition):
    definition = Definition(after(0), HOOK, **definition)
    writes = [JobWrite(tenant, None, definition, payload)] * count
    job_writes.write_jobs(cell.store, writes, RETENTION)


def test_priority_orders_a_tenants_runs_and_backfill_takes_what_is_left(cell):
    cell.put(every(60, starts_at=START - 60 * SECOND), id="backfilled")
    cell.backfill(START - 60 * SECOND, START, "backfilled")
    for priority in ("low", "medium", "high"):
        cell.advance(1)
        cell.put(after(0), id=priority, priority=priority)
    order = [attempt.job_id for _ in range(4) for attempt in cell.deliver(capacity=1)]
    assert order == ["high", "medium", "backfilled", "low"]


def test_tenants_take_turns_whatever_their_priorities(cell):
    herd(cell, 300, "large", priority="high")
    cell.advance(1)
    herd(cell, 5, "small", priority="low")
    served = [attempt.tenant for _ in range(6) for attempt in cell.deliver(1, capacity=1)]
    assert Counter(served) == {"large": 3, "small": 3}


def test_a_limit_on_runs_in_flight_holds_and_delays_nobody_else(cell):
    tenants.set_limits(cell.store, "acme", Limits(max_in_flight=1))
    herd(cell, 1000, priority="high")
    cell.put(after(1), tenant="other", priority="low")
    (first,) = cell.deliver()
    assert [attempt.tenant for attempt in cell.deliver(SECOND, capacity=2)] == ["other"]
    assert cell.start_node().claim(ahead=AHEAD).dispatches == []
    cell.report([first])
    assert len(cell.deliver()) == 1


def test_a_rate_spreads_the_starts_and_drops_none(cell):
    tenants.set_limits(cell.store, "acme", Limits(max_starts_per_second=10.0))
    herd(cell, 40)
    starts = [cell.now for _ in range(85) for _ in cell.deliver(50)]
    assert len(starts) == 40
    assert all(later - start >= SECOND for start, later in zip(starts, starts[12:], strict=False))


def test_a_hold_takes_back_what_was_claimed_ahead_and_lifting_it_lets_it_go(cell):
    cell.put(after(2))
    assert cell.node.claim(ahead=AHEAD).dispatches
    tenants.set_limits(cell.store, "acme", Limits(max_in_flight=0))
    assert cell.work(4) == []
    tenants.set_limits(cell.store, "acme", Limits())
    assert [attempt.attempt for attempt in cell.work(0)] == [1]


def test_a_new_secret_signs_at_once_and_the_former_for_a_day(cell):
    cell.put(after(2))
    former = tenants.get_tenant(cell.store, "acme").secret
    assert cell.node.claim(ahead=AHEAD).dispatches
    new = tenants.set_secret(cell.store, "acme", None).secret
    assert [attempt.signing_secrets for attempt in cell.work(2)] == [(new, former)]
    cell.trigger()
    assert [attempt.signing_secrets for attempt in cell.deliver(DAY)] == [(new,)]


def test_large_payloads_come_a_few_at_a_time_and_all_arrive(cell):
    payload = b'"%b"' % (b"x" * 250_000)
    herd(cell, 50, payload=payload)
    first = cell.deliver()
    assert 0 < len(first) < 50
    assert [attempt.payload for attempt in first + cell.work(0)] == [payload] * 50


def test_an_unreadable_job_stops_no_other_and_goes_on_once_it_is_mended(cell):
    for id in ("broken", "sound"):
        cell.put(every(1), id=id)
    stream = job_stream("acme", "broken")
    ((state,),) = cell.sql("SELECT state FROM jobs WHERE stream = %s", stream)
    cell.sql("UPDATE jobs SET state = 'garbage' WHERE stream = %s", stream)
    assert [attempt.job_id for attempt in cell.work(20)] == ["sound"] * 20
    cell.sql("UPDATE jobs SET state = %s WHERE stream = %s", state, stream)
    cell.advance(70 * SECOND)
    cell.work(0)
    assert [run.status for run in cell.history("broken")] == ["succeeded"] * 90


def test_a_write_to_an_unreadable_job_fails_alone(cell):
    cell.put(every(1), id="broken")
    cell.sql("UPDATE jobs SET state = 'garbage'")
    writes = [JobWrite("acme", id, Definition(after(0), HOOK), b"1") for id in ("broken", "sound")]
    refusal, written = job_writes.write_jobs(cell.store, writes, RETENTION)
    assert "cannot be read" in str(refusal)
    assert written.created


def test_an_unreadable_run_stops_no_other(cell):
    cell.put(after(0), id="broken")
    cell.sql("UPDATE open_runs SET state = 'garbage'")
    cell.put(after(1), id="sound")
    assert [each.job_id for _ in range(3) for each in cell.deliver(SECOND, capacity=1)] == ["sound"]
