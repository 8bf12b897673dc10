"""Ways in which administrators set Postgres up, under which everything must go on working."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest

from infra.postgres.admin import migrations
from infra.postgres.admin.migrations import migrate
from tests.operations.trial import QUEUE, fresh, hook, runs_a_job
from tests.support.cell import Cell
from tests.support.node import Cluster
from tests.support.stores import fresh_name
from tests.support.waiting import wait_until


def test_every_table_has_a_replica_identity(postgres_url):
    """Once a table is in a publication, Postgres refuses updates and deletes without one."""
    migrate(postgres_url)
    identified = Cell(postgres_url).sql(
        """
        SELECT relname, relreplident = 'f' OR pg_get_replica_identity_index(oid) IS NOT NULL
        FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
        """
    )
    assert "heads" in dict(identified)
    assert [table for table, has_identity in identified if not has_identity] == []


def test_runs_go_on_under_a_publication_of_all_tables(cluster, receiver):
    Cell(cluster.env["TICKWELL_POSTGRES_URL"]).sql("CREATE PUBLICATION everything FOR ALL TABLES")
    node = cluster.migrate().start()
    runs_a_job(node, hook(receiver))
    runs_a_job(node, QUEUE)
    assert "replica identity" not in node.log


@contextmanager
def own_user(url):
    """The name of a new user, and its URL for that database."""
    user, admin, parts = fresh_name(), Cell(url), urlsplit(url)
    admin.sql(f"CREATE USER {user} PASSWORD 'secret'")
    try:
        yield user, parts._replace(netloc=f"{user}:secret@{parts.hostname}:{parts.port}").geturl()
    finally:
        admin.sql(f"DROP OWNED BY {user} CASCADE")
        admin.sql(f"DROP USER {user}")


def test_a_user_with_a_schema_of_its_own_name_can_report_again_retry_and_cancel(
    postgres_url, clickhouse_url, tmp_path
):
    with own_user(postgres_url) as (user, url):
        Cell(postgres_url).sql(f"CREATE SCHEMA AUTHORIZATION {user}")
        env = {"TICKWELL_POSTGRES_URL": url, "TICKWELL_CLICKHOUSE_URL": clickhouse_url}
        with Cluster(tmp_path, env).migrate() as cluster:
            assert Cell(postgres_url).sql("SELECT to_regclass('public.events')") == [(None,)]
            node = cluster.start()
            api = node.api.of("acme")
            api.put("/jobs/job", {"schedule": {"delay_seconds": 0}, "target": QUEUE}).expect(201)
            (run,) = node.wait_until(lambda: api.post("/queues/work/leases").expect(200)["runs"])
            report = {"token": run["token"], "outcome": "failed", "retry": False}
            for _ in range(2):
                (answer,) = api.post("/reports", {"reports": [report]}).expect(200)["results"]
                assert answer["result"] == "recorded"
            api.post(f"/runs/{run['run_id']}/retry").expect(202)
            for _ in range(2):
                assert api.post(f"/runs/{run['run_id']}/cancel").status in (200, 409)
            assert [each["status"] for each in fresh(node, api, "/runs")] == ["cancelled"]
            assert "Traceback" not in node.log


def test_a_schema_that_is_made_later_gets_no_second_set_of_tables(postgres_url):
    migrate(postgres_url)
    cell = Cell(postgres_url)
    cell.sql("CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    migrate(postgres_url)
    assert cell.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'events'") == [("public",)]


@pytest.mark.timeout(120)
def test_a_migration_that_waits_for_a_backup_holds_up_no_node(postgres_url, monkeypatch):
    migrate(postgres_url)
    scripts = migrations._scripts()
    scripts[max(scripts) + 1] = b"ALTER TABLE heads ADD COLUMN added integer"
    monkeypatch.setattr(migrations, "_scripts", lambda: scripts)
    cell = Cell(postgres_url)
    with ThreadPoolExecutor() as threads, psycopg.connect(postgres_url) as backup:
        backup.execute("LOCK heads IN ACCESS SHARE MODE")
        migrating = threads.submit(migrate, postgres_url)
        waiting = "SELECT 1 FROM pg_locks WHERE relation = 'heads'::regclass AND NOT granted"
        wait_until(lambda: cell.sql(waiting))
        with psycopg.connect(postgres_url, options="-c statement_timeout=30s") as node:
            node.execute("DELETE FROM heads")
        assert not migrating.done()
    migrating.result()
    assert cell.sql("SELECT count(added) FROM heads") == [(0,)]
