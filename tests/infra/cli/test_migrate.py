from contextlib import closing

import pytest

from domain.times import DAY
from infra.clickhouse.migrations import migrate as migrate_clickhouse
from infra.local.ports import free_port
from infra.postgres.store import PostgresStore
from infra.settings import Settings
from tests.support.command import refusal, tickwell


def test_migrating_nothing_is_an_error():
    assert "no store to migrate" in refusal("migrate")


@pytest.mark.parametrize(("store", "scheme"), [("Postgres", "postgresql"), ("ClickHouse", "http")])
def test_a_store_that_is_away_gets_one_line_without_its_password(store, scheme):
    url = f"{scheme}://user:hunter2@127.0.0.1:{free_port()}/tickwell"
    line = refusal("migrate", env={f"TICKWELL_{store.upper()}_URL": url})
    assert store in line
    assert "hunter2" not in line


def test_each_cell_learns_historys_retention_even_if_only_clickhouse_has_it(
    postgres_url, clickhouse_url
):
    def migrate_and_read(**env):
        result = tickwell("migrate", env={"TICKWELL_POSTGRES_URL": postgres_url, **env})
        assert result.returncode == 0, result.stderr
        with closing(PostgresStore(postgres_url)) as store, store.session() as session:
            return session.versions.retention() / DAY

    migrate_clickhouse(Settings(clickhouse_url=clickhouse_url, history_days=365))
    assert migrate_and_read(TICKWELL_CLICKHOUSE_URL=clickhouse_url) == 365
    assert migrate_and_read() == 365
    assert migrate_and_read(TICKWELL_HISTORY_DAYS=2) == 2
