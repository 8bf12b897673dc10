"""Three nodes on servers of their own: two cells, a synchronous standby, Kafka and ClickHouse."""

from contextlib import ExitStack

import psycopg

from infra.local.clickhouse import ClickHouse
from infra.local.kafka import Kafka
from infra.local.postgres import Postgres
from tests.support.node import Cluster
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

LEASE_SECONDS = 3
CELLS = ("main", "second")

_POSTGRES = {"shared_buffers": "32MB", "wal_buffers": "4MB", "wal_retrieve_retry_interval": "100ms"}


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self):
        self.kafka = self._launch(Kafka(self.folder / "kafka"))
        self.clickhouse = self._launch(ClickHouse(self.folder / "clickhouse"))
        self.second = self._launch(Postgres(self.folder / "second", _POSTGRES))
        self.primary = self._launch(Postgres(self.folder / "primary", _POSTGRES)).wait()
        self.standby = self._launch(Postgres(self.folder / "standby", _POSTGRES, self.primary))
        for server in (self.standby, self.second, self.clickhouse, self.kafka):
            server.wait()
        sql(self.primary.url, "ALTER SYSTEM SET synchronous_standby_names = 'standby'")
        sql(self.primary.url, "SELECT pg_reload_conf()")
        self.await_standby()
        servers = (self.primary, self.standby, self.second)
        self.proxies = [self.enter_context(Proxy(server.url)) for server in servers]
        primary, standby, second = self.proxies
        # The standby comes first, so that nodes must pass over it until it is promoted.
        hosts = f":{standby.port},127.0.0.1:{primary.port}/"
        env = {
            "TICKWELL_POSTGRES_URL": primary.url.replace(f":{primary.port}/", hosts),
            "TICKWELL_CELLS": f"{CELLS[1]}={second.url}",
            "TICKWELL_CLICKHOUSE_URL": self.clickhouse.url,
            "TICKWELL_KAFKA_SERVERS": self.kafka.servers,
            "TICKWELL_LEASE_SECONDS": LEASE_SECONDS,
        }
        self.cluster = self.enter_context(Cluster(self.folder, env)).migrate()
        self.nodes = [self.cluster.launch() for _ in range(3)]
        for node in self.nodes:
            node.wait()

    @property
    def cells(self):
        return [self.primary, self.second]

    def await_standby(self):
        """Until it has all that the primary has, which after a crash it may lack."""
        ((written,),) = sql(self.primary.url, "SELECT pg_current_wal_flush_lsn()")
        query = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= %s"
        wait_until(lambda: sql(self.primary.url, query, written), what="a synchronous standby")

    def _launch(self, server):
        self.callback(server.stop if isinstance(server, Postgres) else server.kill)
        return server.launch()


def sql(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None
