import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from infra.node.engine_ports import open_cell
from infra.node.supervisor import Supervisor
from infra.postgres.store import PostgresStore
from infra.routing import store_threads
from infra.routing.cells import Cells
from infra.routing.forwarder import Forwarder
from infra.settings import Settings
from tests.operations.servers import PgBouncer
from tests.operations.trial import QUEUE, hook, runs_a_job
from tests.support.node import Cluster

GUIDE = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
PER_PROCESS, PER_NODE = map(
    int, re.search(r"(\d+) . `TICKWELL_PROCESSES` \+ (\d+)", GUIDE).groups()
)
MOST_CONNECTIONS = PER_PROCESS + PER_NODE


def test_the_guide_counts_the_connections_that_the_pools_allow(monkeypatch, tmp_path):
    sizes = []

    def counted(url, **options):
        sizes.append(options["connections"])
        return PostgresStore(url, **options)

    monkeypatch.setattr(store_threads, "PostgresStore", counted)
    # A pool connects only when it is used.
    settings = Settings(cells={"main": "postgresql://127.0.0.1/unused"})
    cells = Cells(settings)
    for_commands = sum(sizes)
    with open_cell(settings, "main", Forwarder(cells)):
        web = sum(sizes)
    cells.close()
    engine, extras = web - for_commands, len(Supervisor(settings, tmp_path)._extras)
    assert f"| Each web worker | {web} |" in GUIDE
    assert f"| Each dispatcher | {engine}," in GUIDE
    assert web + engine == PER_PROCESS
    assert f"up to {extras} extra dispatchers, with {extras * engine} more" in GUIDE


def test_a_whole_node_works_behind_a_transaction_pool(
    postgres_url, clickhouse_url, receiver, tmp_path
):
    with PgBouncer(tmp_path / "pgbouncer", postgres_url, pool_size=5) as pooler:
        env = {"TICKWELL_POSTGRES_URL": pooler.url, "TICKWELL_CLICKHOUSE_URL": clickhouse_url}
        with Cluster(tmp_path, env) as cluster, ThreadPoolExecutor(16) as threads:
            list(threads.map(Cluster.migrate, [cluster] * 2))
            node = cluster.start()
            # Enough at once to fill every pool, and to repeat each statement many times.
            for api in threads.map(runs_a_job, [node] * 16, [QUEUE, hook(receiver)] * 8):
                api.post("/batch/jobs/delete", {"all": True}).expect(202)
            assert len({each.headers["Tickwell-Run-Id"] for each in receiver.requests}) == 8

            with psycopg.connect(
                pooler.console_url, autocommit=True, row_factory=dict_row
            ) as admin:
                clients = admin.execute("SHOW CLIENTS").fetchall()
            assert 0 < sum(each["database"] != "pgbouncer" for each in clients) <= MOST_CONNECTIONS
            assert node.stop() == 0
            assert "Traceback" not in node.log

        with psycopg.connect(pooler.url, autocommit=True, prepare_threshold=None) as other:
            left = (
                "SELECT name FROM pg_settings WHERE source = 'session'"
                " AND name LIKE ANY('{enable%, %timeout}')"
                " UNION ALL SELECT name FROM pg_prepared_statements"
            )
            assert [other.execute(left).fetchall() for _ in range(5)] == [[]] * 5
