import socket

import psycopg
import pytest

from infra.local.errors import LocalError
from infra.local.postgres import Postgres


def ask(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    closed = tmp_path_factory.mktemp("closed to others")
    closed.chmod(0o700)
    with Postgres(closed / "postgres") as server:
        yield server


def test_commits_survive_a_crash_and_the_address_stays(postgres):
    url = postgres.url
    ask(url, "CREATE TABLE kept AS SELECT 7")
    postgres.kill()
    postgres.start()
    assert ask(url, "TABLE kept") == [(7,)]
    assert ask(url, "SHOW fsync") == ask(url, "SHOW synchronous_commit") == [("on",)]


def test_a_wrong_password_is_refused(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url, password="wrong")


def test_a_standby_follows_its_primary(postgres, tmp_path, wait_until):
    ask(postgres.url, "CREATE TABLE copied (number int)")
    with Postgres(tmp_path, standby_of=postgres) as standby:
        ask(postgres.url, "INSERT INTO copied VALUES (7)")
        assert wait_until(lambda: ask(standby.url, "TABLE copied")) == [(7,)]


def test_a_port_that_was_taken_meanwhile_is_given_up(tmp_path):
    port = Postgres(tmp_path).port
    assert Postgres(tmp_path).port == port
    with socket.create_server(("127.0.0.1", port)):
        assert Postgres(tmp_path).port != port


def test_a_failed_start_says_why_and_where_the_log_is(tmp_path):
    with pytest.raises(LocalError, match=r"Postgres did not start .*no_such.*server\.log"):
        Postgres(tmp_path, {"no_such": "setting"}).start()
