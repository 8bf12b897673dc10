"""The real servers that a test session shares, and fresh databases on them."""

import secrets
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from urllib.parse import urlsplit

import clickhouse_connect
import psycopg

from infra.local.clickhouse import ClickHouse
from infra.local.kafka import Kafka
from infra.local.postgres import Postgres


def fresh_name():
    """Fit for a database, a tenant, a queue or a topic."""
    return "test_" + secrets.token_hex(6)


class Stores(ExitStack):
    """Each server is the one that `env` names, or else is started in `folder` on first use."""

    def __init__(self, folder, env):
        super().__init__()
        self._folder, self._env = folder, env

    @cached_property
    def postgres_url(self):
        return self._env.get("TICKWELL_POSTGRES_URL") or self._start(Postgres).url

    @cached_property
    def clickhouse_url(self):
        return self._env.get("TICKWELL_CLICKHOUSE_URL") or self._start(ClickHouse).url

    @cached_property
    def kafka_servers(self):
        return self._env.get("TICKWELL_KAFKA_SERVERS") or self._start(Kafka).servers

    @contextmanager
    def postgres_database(self):
        """The URL of an empty database, dropped afterwards."""
        name = fresh_name()
        self._postgres(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(self.postgres_url)._replace(path=f"/{name}").geturl()
        finally:
            self._postgres(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    @contextmanager
    def clickhouse_database(self):
        """A URL whose path names a database that `migrate` has yet to create."""
        name = fresh_name()
        url = f"{self.clickhouse_url}/{name}"
        try:
            yield url
        finally:
            with closing(clickhouse_connect.get_client(dsn=self.clickhouse_url)) as client:
                client.command(f"DROP DATABASE IF EXISTS {name}")

    def _postgres(self, statement):
        with psycopg.connect(self.postgres_url, autocommit=True) as connection:
            connection.execute(statement)

    def _start(self, kind):
        return self.enter_context(kind(self._folder / kind.name.lower()))
