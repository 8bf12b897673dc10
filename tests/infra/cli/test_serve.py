from infra.local.ports import free_port
from tests.support.command import refusal


def test_a_node_that_checks_no_callers_stays_on_loopback(postgres_url):
    serve = ["serve", "--roles", "commands", "--port", free_port(), "--host", "0.0.0.0"]
    assert "TICKWELL_TOKEN_SECRET" in refusal(*serve, env={"TICKWELL_POSTGRES_URL": postgres_url})


def test_a_wrong_role_or_a_missing_store_gets_one_line():
    assert "'shceduler' is not a role" in refusal("serve", "--roles", "shceduler")
    assert "TICKWELL_CLICKHOUSE_URL is not set" in refusal("serve", "--roles", "queries")
