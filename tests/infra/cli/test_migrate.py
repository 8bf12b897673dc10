import pytest

from infra.local.ports import free_port
from tests.support.command import refusal


def test_migrating_nothing_is_an_error():
    assert "no store to migrate" in refusal("migrate")


@pytest.mark.parametrize(("store", "scheme"), [("Postgres", "postgresql"), ("ClickHouse", "http")])
def test_a_store_that_is_away_gets_one_line_without_its_password(store, scheme):
    url = f"{scheme}://user:hunter2@127.0.0.1:{free_port()}/tickwell"
    line = refusal("migrate", env={f"TICKWELL_{store.upper()}_URL": url})
    assert store in line
    assert "hunter2" not in line
