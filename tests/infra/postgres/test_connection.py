"""The connection's timeout uses names that psycopg does not document. This fails if they go."""

import psycopg
import pytest

from infra.postgres.driver import connection as connection_module


def test_a_statement_that_gets_no_answer_closes_its_connection(stores, monkeypatch):
    monkeypatch.setattr(connection_module, "_GRACE", 0)
    with connection_module.connect(stores.postgres_url) as connection:
        connection.statement_timeout = 100
        with pytest.raises(psycopg.OperationalError, match=r"no answer within 0\.1 s"):
            connection.execute("SELECT pg_sleep(20)")
        assert connection.closed
