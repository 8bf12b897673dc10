"""Erasures on cells whose clocks, nodes and relays the test steps by hand."""

from contextlib import suppress
from itertools import count, islice

import pytest

from commands import tenants, throttles
from commands.erasure import requests, steps
from commands.erasure.eraser import Eraser
from commands.moves import placements
from commands.moves.workflow import move_tenant
from commands.ports import BeingErased, Elsewhere
from domain.errors import NotFound, Unavailable, WrongState
from domain.job.retry import RetryPolicy
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.times import SECOND
from infra.postgres.moves.tenant_rows import STREAM_TABLES
from infra.postgres.store import PostgresStore
from infra.postgres.tenant_store import TenantStore
from tests.support.stepped import FAILED, every
from tests.support.traces import KEEP_THE_NAME, postgres_rows, tables_with

# An erasure deletes from these tables by other means than `STREAM_TABLES`.
ERASED_BY_NAME = {"events", "set_aside_events", "tenants", "heads", "changed_streams"}
# A row of these lasts only until the relay or a lease's owner has read it.
IN_TRANSIT = {"outbox", "recalls", "worker_polls"}
OF_NO_TENANT = {"migrations", "this_cell", "cells", "leases", "outages", "duties", "confirmed_mark"}


def stores_of(cells):
    return {name: cell.store for name, cell in cells.items()}


def fill(cell, tenant="acme"):
    """Gives the tenant rows in the working tables."""
    throttles.put_throttle(cell.store, tenant, "partner", Limits(None, 50))
    cell.put_calendar("2027-12-24", tenant=tenant)
    for payload in (b"1", b"2"):
        retry = RetryPolicy(max_attempts=1)
        cell.put(every(1), tenant=tenant, payload=payload, retry=retry, throttle="partner")
    cell.put(every(1, calendar="work"), id="second", tenant=tenant)
    cell.trigger(tenant=tenant, key="once")
    cell.work(1, FAILED)


def relay(cells):
    """Stands in for the relays and the read side."""
    for name, cell in cells.items():
        cell.sql("DELETE FROM outbox")
        with cell.store.session() as session:
            for tombstone in session.erasures.unconfirmed(name, 10):
                session.erasures.confirm(tombstone)


def one_round(cells, delete_topics=lambda _: None):
    """Runs a pass of a new eraser in each cell, as if each pass were another process's."""
    for name in cells:
        Eraser(stores_of(cells), name, delete_topics).erase()
    relay(cells)


def step_of(cells):
    return requests.progress(stores_of(cells), "acme").step


def finish(cells, delete_topics=lambda _: None):
    for _ in range(200):
        if step_of(cells) == "done":
            return
        one_round(cells, delete_topics)
    raise AssertionError("the erasure does not end")


def erase(cells, key=None):
    requests.begin(stores_of(cells), "acme", key)
    finish(cells)


def traces(cells):
    return {table for cell in cells.values() for table in tables_with(cell.url, "acme")}


def home_by_each_cell(cells):
    """Returns the cells that serve the tenant, or to which the others send its callers."""
    homes = set(placements.find(cells["main"].store, ["acme"]).values())
    for name, cell in cells.items():
        try:
            tenants.get_limits(TenantStore(cell.store, "acme"), "acme")
            homes.add(name)
        except Elsewhere as error:
            homes.add(error.cell)
    return homes


def moving(cells, to):
    for progress in move_tenant(stores_of(cells), "acme", to):
        relay(cells)
        yield progress.name


def test_an_erasure_knows_every_table(cells):
    tables = postgres_rows(cells["main"].url).keys() - {"clock"}
    known = {*STREAM_TABLES, *ERASED_BY_NAME, *KEEP_THE_NAME, *IN_TRANSIT, *OF_NO_TENANT}
    assert not tables - known, "a table with tenants' rows belongs in `STREAM_TABLES`"


def test_all_of_the_tenant_goes_and_nothing_of_another_does(cells, monkeypatch):
    monkeypatch.setattr("infra.postgres.moves.tenant_rows._EVENTS_PER_SCAN", 15)
    monkeypatch.setattr(steps, "_STREAMS_PER_PASS", 2)
    monkeypatch.setattr(steps, "_STREAMS_PER_TRANSACTION", 1)
    main, deleted_topics = cells["main"], []
    fill(main)
    fill(main, "other")
    streams = {
        tenant: [id for (id,) in main.sql(select, tenant)]
        for select in ["SELECT DISTINCT originator_id::text FROM events WHERE tenant = %s"]
        for tenant in ("acme", "other")
    }
    main.sql("INSERT INTO set_aside_events VALUES (%s, 1)", streams["acme"][0])
    relay(cells)
    others = tables_with(main.url, "other", *streams["other"])

    assert requests.begin(stores_of(cells), "acme").step == "postgres"
    finish(cells, deleted_topics.append)
    assert tables_with(main.url, "acme", *streams["acme"]).keys() == KEEP_THE_NAME
    assert tables_with(main.url, "other", *streams["other"]) == others
    assert deleted_topics == ["acme"]
    with main.store.session() as session:
        assert session.erasures.confirmed("main")[0].set_aside == (streams["acme"][0],)


def test_nothing_starts_and_nothing_is_written_until_the_name_is_used_anew(cells):
    main = cells["main"]
    secret = tenants.get_tenant(main.store, "acme").secret
    main.put(every(1))
    main.put(every(1), tenant="other")
    under_way = [each for each in main.deliver(SECOND) if each.tenant == "acme"]
    main.node.claim(ahead=2 * SECOND)
    assert main.sql("SELECT count(*) > 1 FROM open_runs WHERE running AND tenant = 'acme'")[0][0]

    requests.begin(stores_of(cells), "acme")
    assert main.sql("SELECT token FROM recalls WHERE reason = 'cancel'") == [(under_way[0].token,)]
    while step_of(cells) != "done":
        assert {attempt.tenant for attempt in main.work(1)} == {"other"}
        for cell in cells.values():
            with pytest.raises(BeingErased):
                cell.put(every(1))
            with pytest.raises(BeingErased):
                tenants.set_limits(TenantStore(cell.store, "acme"), "acme", Limits())
        with pytest.raises(BeingErased):
            list(moving(cells, "east"))
        one_round(cells)

    assert requests.unused_names(stores_of(cells)) == {"acme"}
    assert main.put(every(1)).version == 1
    assert tenants.get_tenant(main.store, "acme").secret != secret
    assert "acme" in {attempt.tenant for attempt in main.work(1)}
    assert not requests.unused_names(stores_of(cells))


class Killed(BaseException):
    pass


def test_an_erasure_survives_a_kill_before_any_transaction(cells, monkeypatch):
    monkeypatch.setattr(steps, "_STREAMS_PER_TRANSACTION", 4)
    fill(cells["main"])
    list(moving(cells, "east"))
    transaction, last, left = PostgresStore.transaction, 0, 0

    def mortal(*args, **options):
        nonlocal left
        if (left := left - 1) == 0:
            raise Killed
        return transaction(*args, **options)

    monkeypatch.setattr(PostgresStore, "transaction", mortal)
    # The request dies once it is on record, before any cell but the main one has heard of it.
    left = 2
    with pytest.raises(Killed):
        requests.begin(stores_of(cells), "acme")
    # Each round dies one transaction later than the last, until a round gets to its end.
    while step_of(cells) != "done":
        left = last = last + 1
        with suppress(Killed):
            one_round(cells)
            last = 0
    left = 0
    assert traces(cells) == KEEP_THE_NAME
    assert home_by_each_cell(cells) == {"east"}


def test_an_erasure_overtakes_a_move_at_any_step(cells):
    for steps_taken in count(1):
        for cell in cells.values():
            cell.reset()
        placements.place(cells["main"].store, "acme", "main")
        cells["main"].put(every(1))
        move = moving(cells, "east")
        if len(list(islice(move, steps_taken))) < steps_taken:
            break
        erase(cells)
        with suppress(WrongState):
            list(move)
        assert traces(cells) == KEEP_THE_NAME
        [home] = home_by_each_cell(cells)
        cells[home].put(every(1))
        list(moving(cells, "west"))
        assert placements.find(cells["main"].store, ["acme"]) == {"acme": "west"}
        assert cells["west"].job().version == 1
    assert steps_taken > 8


def test_a_late_step_or_a_repeated_request_spares_the_names_next_use(cells):
    main, key = cells["main"], RequestKey.of("key", "scope", None)
    main.put(every(1))
    requests.begin(stores_of(cells), "acme", key)
    stale = steps.read(main.store, "acme")
    finish(cells)
    main.put(every(1))
    steps.delete_some(main.store, stale)
    steps.shut(main.store, stale)
    assert requests.begin(stores_of(cells), "acme", key).step == "done"
    assert main.job().version == 1
    erase(cells)
    with pytest.raises(NotFound):
        main.job()


def test_an_erasure_waits_for_a_cell_and_for_kafka(cells, monkeypatch):
    def unavailable(*_, **__):
        raise Unavailable("it is away")

    cells["main"].put(every(1))
    with monkeypatch.context() as outage:
        outage.setattr(cells["west"].store, "transaction", unavailable)
        requests.begin(stores_of(cells), "acme")
        for _ in range(5):
            one_round(cells)
        assert step_of(cells) == "postgres"
    for _ in range(8):
        one_round(cells, delete_topics=unavailable)
    assert step_of(cells) == "topics"
    finish(cells)
