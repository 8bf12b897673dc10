from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg.rows import dict_row

from tests.operations.servers import PgBouncer
from tests.operations.trial import QUEUE, hook, runs_a_job
from tests.support.node import Cluster

# As docs/deploying.md states it, for one cell and TICKWELL_PROCESSES=1.
MOST_CONNECTIONS = 17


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
