from contextlib import closing

import clickhouse_connect
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from infra.local.clickhouse import ClickHouse


def ask(url, statement):
    with closing(clickhouse_connect.get_client(dsn=url)) as client:
        return client.command(statement)


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with ClickHouse(tmp_path_factory.mktemp("clickhouse")) as server:
        for statement in (
            "CREATE DATABASE tickwell",
            "CREATE TABLE tickwell.rows ORDER BY n AS SELECT 7 AS n",
            "CREATE VIEW tickwell.runs SQL SECURITY DEFINER AS SELECT n FROM tickwell.rows",
        ):
            ask(server.url, statement)
        yield server


def test_rows_survive_a_crash_and_the_address_stays(clickhouse):
    url = clickhouse.url
    clickhouse.kill()
    clickhouse.start()
    assert ask(url, "SELECT n FROM tickwell.rows") == 7


def test_the_analyst_reads_the_views(clickhouse):
    assert ask(clickhouse.analyst_url, "SELECT n FROM tickwell.runs") == 7


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT n FROM tickwell.rows",
        "INSERT INTO tickwell.rows SELECT 8",
        "DROP VIEW tickwell.runs",
    ],
)
def test_neither_the_analyst_nor_a_stranger_reaches_the_tables(clickhouse, statement):
    for url in (clickhouse.analyst_url, f"http://127.0.0.1:{clickhouse.port}"):
        with pytest.raises(DatabaseError, match=r"ACCESS_DENIED|READONLY"):
            ask(url, statement)
