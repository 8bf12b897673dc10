"""Moves on cells whose clocks and nodes the test steps by hand."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, islice

import pytest

from commands import calendars, tenants, throttles
from commands.duties.pruner import Pruner
from commands.jobs import extra_runs, job_writes
from commands.moves import placements, stages
from commands.moves.recovery import recover_stalled_moves
from commands.moves.workflow import move_tenant
from commands.ports import Elsewhere, PartlyDone
from commands.requests import JobWrite
from domain.errors import Unavailable, WrongState
from domain.job.definition import Definition
from domain.job.retry import RetryPolicy
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.times import DAY, MINUTE, SECOND
from infra.postgres.tenant_store import TenantStore
from tests.support.stepped import FAILED, HOOK, LEASE, QUEUE, RETENTION, after, every, seconds
from tests.support.waiting import wait_until

TABLES = (
    "events",
    "jobs",
    "job_cursors",
    "open_runs",
    "dead_letters",
    "idempotency_keys",
    "throttles",
    "calendars",
)


def stores_of(cells):
    return {name: cell.store for name, cell in cells.items()}


def steps(cells, to):
    for progress in move_tenant(stores_of(cells), "acme", to):
        for cell in cells.values():
            # This stands in for the relays.
            cell.sql("DELETE FROM outbox")
        yield progress.name


def move(cells, to):
    return list(steps(cells, to))


def move_until(cells, to, step):
    """Returns the move's iterator, stopped just before that step."""
    moving = steps(cells, to)
    assert step in moving
    return moving


def advance(cells, milliseconds):
    for cell in cells.values():
        cell.advance(milliseconds)


def work(cells, for_seconds):
    """Runs every cell for that long, and returns the scheduled times of the runs that start."""
    started = []
    for _ in range(for_seconds):
        advance(cells, SECOND)
        started += [attempt for cell in cells.values() for attempt in cell.work(0)]
    return [seconds(attempt.scheduled_at) for attempt in started]


def rows(cell, tenant="acme"):
    return {t: sorted(cell.sql(f"SELECT * FROM {t} WHERE tenant = %s", tenant)) for t in TABLES}


def home(cells):
    return placements.find(cells["main"].store, ["acme"])["acme"]


def test_all_that_a_tenant_has_moves_and_nothing_of_another_does(cells, monkeypatch):
    monkeypatch.setattr("infra.postgres.moves.tenant_rows._EVENTS_PER_SCAN", 7)
    monkeypatch.setattr("commands.moves.paging.STREAMS_PER_TRANSACTION", 2)
    main, east = cells["main"], cells["east"]
    throttles.put_throttle(main.store, "acme", "partner", Limits(None, 50))
    main.put_calendar()
    main.put(every(1, calendar="work"), retry=RetryPolicy(max_attempts=1), throttle="partner")
    main.put(every(1), tenant="other")
    secret = tenants.set_limits(main.store, "acme", Limits(max_in_flight=9)).secret
    triggered = main.trigger(key="once")
    main.work(2, FAILED)
    east.advance(2 * SECOND)
    moving = move_until(cells, "east", "Freezing")
    main.retry(triggered.id)
    main.put_calendar("2027-12-24")
    main.put(after(5), id="late", payload=b'"new"')
    before, others = rows(main), rows(main, "other")
    list(moving)
    assert all(before.values())
    assert rows(east) == before
    assert rows(main, "other") == others
    assert not any([*rows(main).values(), *rows(east, "other").values()])
    assert east.trigger(key="once").id == triggered.id
    tenant = tenants.get_tenant(east.store, "acme")
    assert (tenant.secret, tenant.limits.max_in_flight, home(cells)) == (secret, 9, "east")
    with pytest.raises(WrongState, match="the job job names"):
        throttles.delete_throttle(east.store, "acme", "partner")
    with pytest.raises(WrongState, match="the job job names"):
        calendars.delete_calendar(east.store, "acme", "work")
    assert [attempt.job_id for attempt in east.work(1)] == ["job", "job"]


def test_a_change_of_a_calendar_that_has_not_reached_its_jobs_moves_too(cells, monkeypatch):
    monkeypatch.setattr("commands.calendars._JOBS_AT_ONCE", 0)
    cells["main"].put_calendar("2027-01-15")
    cells["main"].put(every(1, calendar="work"))
    cells["main"].put_calendar()
    move(cells, "east")
    cells["east"].replan()
    assert work(cells, 2) == [1, 2]


@pytest.mark.parametrize("again", ["east", "west", "main"])
def test_a_move_killed_at_any_step_loses_and_doubles_no_run(cells, again):
    for killed_at in count(1):
        for cell in cells.values():
            cell.reset()
        placements.place(cells["main"].store, "acme", "main")
        cells["main"].put(every(1))
        started = work(cells, 1)
        cells["main"].node.claim(ahead=3 * SECOND)
        if len(list(islice(steps(cells, "east"), killed_at))) < killed_at:
            break
        started += work(cells, 1)
        move(cells, again)
        assert sorted(started + work(cells, 2)) == [1, 2, 3, 4]
        assert [name for name, cell in cells.items() if any(rows(cell).values())] == [again]
        assert home(cells) == again
        assert not any(stages.unfinished(cell.store) for cell in cells.values())
    assert killed_at > 8


@pytest.mark.parametrize(("step", "cell"), [("Leaving main", "main"), ("Opening in east", "east")])
def test_nodes_open_a_tenant_whose_mover_has_died(cells, step, cell):
    cells["main"].put(after(1))
    stalled = move_until(cells, "east", step)
    assert work(cells, 2) == []
    advance(cells, LEASE)
    recover_stalled_moves(stores_of(cells), "main")
    with suppress(stages.Overtaken):
        list(stalled)
    assert (work(cells, 1), home(cells)) == ([1], cell)


@pytest.mark.parametrize("step", ["Copying", "Freezing", "Leaving main"])
def test_an_overtaken_move_changes_nothing_when_it_wakes(cells, step):
    cells["main"].put(after(1))
    stalled = move_until(cells, "east", step)
    move(cells, "west")
    move(cells, "east")
    before = {name: rows(cell) for name, cell in cells.items()}
    with pytest.raises(stages.Overtaken):
        list(stalled)
    assert {name: rows(cell) for name, cell in cells.items()} == before
    assert work(cells, 2) == [1]


def test_a_move_waits_for_a_transaction_that_began_before_it(cells):
    main = cells["main"]
    with ThreadPoolExecutor() as pool:
        with main.store.transaction() as session:
            moved = pool.submit(move, cells, "east")
            wait_until(lambda: stages.read(main.store, "acme"))
            with pytest.raises(TimeoutError):
                moved.result(0.3)
            secret = tenants.ensure_tenants(session, ["acme"])["acme"].secret
        moved.result()
    assert tenants.get_tenant(cells["east"].store, "acme").secret == secret


def test_a_transaction_that_does_not_end_does_not_keep_a_tenant_frozen(cells, monkeypatch):
    monkeypatch.setattr(stages, "frozen_timeout", lambda _: 0)
    cells["main"].put(after(1))
    moving = move_until(cells, "east", "Freezing")
    with cells["main"].store.transaction(), pytest.raises(Unavailable, match="called off"):
        list(moving)
    assert (work(cells, 1), home(cells)) == ([1], "main")


@pytest.mark.parametrize(("step", "go_to"), [("Leaving main", None), (None, "east")])
def test_the_former_cell_refuses_a_node_with_an_old_placement(cells, step, go_to):
    main = cells["main"]
    main.put(after(1))
    move_until(cells, "east", step) if step else move(cells, "east")
    writes = [JobWrite(name, "new", Definition(after(1), HOOK), b"1") for name in ("acme", "other")]
    error, written = job_writes.write_jobs(main.store, writes, RETENTION)
    assert (type(error), error.cell, written.created) == (Elsewhere, go_to, True)
    store = TenantStore(main.store, "acme")
    with pytest.raises(Elsewhere):
        job_writes.get_job(store, "acme", "job")
    with pytest.raises(Elsewhere):
        tenants.get_tenant(store, "acme")


def test_a_command_that_is_partly_done_is_not_repeated_for_its_caller(cells):
    store = TenantStore(cells["main"].store, "acme")
    tenants.get_tenant(store, "acme")
    move(cells, "east")
    with pytest.raises(PartlyDone):
        tenants.get_tenant(store, "acme")


def test_a_request_that_is_out_goes_on_under_its_nodes_lease_in_the_new_cell(cells):
    main, east = cells["main"], cells["east"]
    main.put(after(1))
    advance(cells, SECOND)
    (attempt,) = main.deliver()
    move(cells, "east")
    east.cancel(attempt.run_id)
    assert east.deliver() == []
    assert east.node.cancelled == {attempt.token}
    assert east.report([attempt]) == [True]
    assert east.run(attempt).status == "succeeded"


@pytest.mark.parametrize("dies", ["before", "after"])
def test_a_request_whose_node_dies_is_lost_and_goes_again(cells, dies):
    main, east = cells["main"], cells["east"]
    main.put(after(1))
    advance(cells, SECOND)
    (attempt,) = main.deliver()
    if dies == "before":
        main.outage(0)
    move(cells, "east")
    if dies == "after":
        east.outage(0)
    (again,) = east.deliver()
    assert (again.run_id, again.attempt, east.run(again).losses) == (attempt.run_id, 2, 1)


def test_a_workers_token_and_heartbeats_outlive_the_move(cells):
    main, east = cells["main"], cells["east"]
    main.put(after(1), QUEUE)
    advance(cells, SECOND)
    (attempt,) = main.deliver(lane="work")
    move(cells, "east")
    east.outage(10 * SECOND)
    assert east.deliver(lane="work") == []
    assert east.heartbeat(attempt) == "running"
    assert east.report([attempt]) == [True]


def test_the_former_cells_outage_still_counts(cells):
    main = cells["main"]
    main.put(after(5), catch_up="skip")
    main.do_duties()
    main.outage(10 * MINUTE)
    cells["east"].advance(10 * MINUTE)
    move(cells, "east")
    assert work(cells, 1) == []
    assert [run.skip_reason for run in cells["east"].history()] == ["missed"]


def test_the_new_cells_outage_skips_nothing(cells):
    main = cells["main"]
    main.put(after(5), catch_up="skip")
    main.do_duties()
    main.advance(10 * MINUTE)
    cells["east"].outage(10 * MINUTE)
    move(cells, "east")
    assert work(cells, 1) == [5]


@pytest.mark.parametrize("back", ["before the arrival", "after it"])
def test_an_outage_in_mid_move_begins_when_the_former_cell_was_last_served(cells, back):
    main, east = cells["main"], cells["east"]
    for delay in (2, 4):
        main.put(after(delay), id=f"job-{delay}", catch_up="skip")
    main.do_duties()
    moving = move_until(cells, "east", "Freezing")
    for cell in (east, main):
        cell.node.stop()
        advance(cells, 3 * SECOND)
    advance(cells, 10 * MINUTE)
    if back == "after it":
        list(moving)
    main.node, east.node = main.start_node(), east.start_node()
    list(moving)
    assert work(cells, 1) == [2]
    assert [run.skip_reason for run in east.history("job-4")] == ["missed"]


def test_events_that_were_not_relayed_are_relayed_by_the_new_cell(cells, monkeypatch):
    monkeypatch.setattr("commands.moves.clearing._RELAY_SECONDS", 0)
    job = cells["main"].put(every(3600))
    cells["main"].put(every(3600), tenant="other")
    list(move_tenant(stores_of(cells), "acme", "east"))
    assert cells["east"].sql("SELECT DISTINCT unnest(ids)::text FROM outbox") == [(job.stream,)]


@pytest.mark.parametrize("set_aside", [False, True])
def test_the_new_cell_prunes_nothing_that_history_lacks(cells, monkeypatch, set_aside):
    monkeypatch.setattr("commands.moves.clearing._RELAY_SECONDS", 0)
    main, east = cells["main"], cells["east"]
    main.put(after(1))
    work(cells, 1)
    if set_aside:
        main.sql("DELETE FROM outbox")
        main.sql(
            "INSERT INTO set_aside_events SELECT originator_id, originator_version FROM events"
        )
    advance(cells, 9 * DAY)
    east.put(every(3600), tenant="other")
    before = rows(main)["events"]
    for _ in move_tenant(stores_of(cells), "acme", "east"):
        Pruner(east.store, RETENTION).prune()
    assert rows(east)["events"] == before != []


def test_nothing_of_a_tenant_is_pruned_while_it_moves(cells):
    cells["main"].put(after(1))
    work(cells, 1)
    advance(cells, 9 * DAY)
    moving = move_until(cells, "east", "Freezing")
    before = rows(cells["main"])
    for cell in cells.values():
        Pruner(cell.store, RETENTION).prune()
    assert rows(cells["main"]) == rows(cells["east"]) == before
    list(moving)
    Pruner(cells["east"].store, RETENTION).prune()
    assert rows(cells["east"])["jobs"] == []


def test_a_tenant_is_not_moved_to_a_cell_that_no_scheduler_serves(cells):
    cells["main"].put(after(1))
    cells["east"].node.stop()
    with pytest.raises(WrongState, match="no scheduler"):
        move(cells, "east")
    assert not stages.unfinished(cells["main"].store)


def test_a_move_is_called_off_if_a_request_is_out_from_a_node_without_the_cell(cells, monkeypatch):
    monkeypatch.setattr("commands.moves.departure._LEASE_SKEW_SECONDS", 0)
    main = cells["main"]
    main.put(after(1))
    (attempt,) = main.deliver(SECOND)
    cells["east"].sql("UPDATE leases SET node = 'another'")
    with pytest.raises(WrongState, match="does not reach"):
        move(cells, "east")
    assert main.report([attempt]) == [True]


def test_a_request_is_known_for_a_repeat_in_the_new_cell(cells):
    main, east = cells["main"], cells["east"]
    main.put(every(10))
    span = (main.now - 30 * SECOND, main.now)
    backfill, rotation = RequestKey.of("k", "backfill", span), RequestKey.of("k", "secret", None)
    assert extra_runs.backfill(main.store, "acme", "job", *span, False, backfill) == 3
    tenant = tenants.set_secret(main.store, "acme", None, rotation)
    move(cells, "east")
    assert extra_runs.backfill(east.store, "acme", "job", *span, False, backfill) == 3
    assert len(east.history()) == 3
    assert tenants.set_secret(east.store, "acme", None, rotation) == tenant
    assert rows(main)["idempotency_keys"] == []
