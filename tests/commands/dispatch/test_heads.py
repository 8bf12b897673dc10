"""A process learns of every new head, and its claims read no more as dead rows pile up."""

from contextlib import closing
from types import SimpleNamespace

import psycopg

from commands.ports import PUSH_LANE
from domain.times import SECOND
from infra.postgres.admin import vacuum as vacuum_module
from infra.postgres.store import PostgresStore
from tests.support.stepped import LEASE, SteppedCell, after
from tests.support.stepped_node import SteppedNode
from tests.support.waiting import wait_until


def test_each_head_is_read_once_in_whatever_order_they_commit(cell):
    def added(position):
        with cell.store.session() as session:
            new = session.heads.added_after(position, queues=False)
        return new.position, [lane.tenant for lane, _ in new.heads]

    with cell.store.transaction() as slow:
        slow.heads.add([(PUSH_LANE, "slow", cell.now)])
        with cell.store.transaction() as quick:
            quick.heads.add([(PUSH_LANE, "quick", cell.now), ("work", "queued", cell.now)])
        position, tenants = added(None)
        assert tenants == ["quick"]
    position, tenants = added(position)
    assert tenants == ["slow"]
    assert added(position)[1] == []


def hold_a_snapshot(url):
    connection = psycopg.connect(url)
    connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    connection.execute("SELECT 1")
    return connection


def test_a_claim_passes_over_no_dead_rows_that_a_snapshot_keeps(cell):
    def entries_read():
        with store.session() as session:
            session.sql("SELECT pg_stat_force_next_flush()")
            return session.sql(
                "SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes"
                " WHERE relname IN ('heads', 'open_runs')"
            )[0][0]

    def cost_of_a_claim(number):
        cell.put(after(0), id=f"job{number}")
        before = entries_read()
        assert len(node.claim().dispatches) == 1
        cost = entries_read() - before
        cell.report(node.dispatch())
        cell.advance(SECOND)
        return cost

    with hold_a_snapshot(cell.url), closing(PostgresStore(cell.url, lease=LEASE)) as store:
        node = SteppedNode(SimpleNamespace(store=store), LEASE)
        costs = [cost_of_a_claim(number) for number in range(40)]
    # The least of several, since other connections report their own reads now and then.
    assert 0 < min(costs[-8:]) <= min(costs[1:9])


def test_vacuum_is_not_repeated_in_vain_under_a_snapshot(postgres_url):
    def vacuums():
        return cell.sql("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'heads'")[0][
            0
        ]

    with SteppedCell(postgres_url) as cell, hold_a_snapshot(postgres_url):
        cell.sql("INSERT INTO heads SELECT 0, 0, 'work', 'acme' FROM generate_series(1, 3000)")
        cell.sql("DELETE FROM heads")
        vacuum = vacuum_module.Vacuum(cell.store, postgres_url)
        cell.sql("SELECT pg_stat_force_next_flush()")
        wait_until(lambda: vacuum.run() or vacuums())
        for _ in range(3):
            vacuum.run()
        assert vacuums() == 1
