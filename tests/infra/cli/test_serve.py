import pytest

from infra.local.ports import free_port
from tests.support.command import refusal


def test_a_node_that_checks_no_callers_stays_on_loopback(postgres_url):
    serve = ["serve", "--roles", "commands", "--port", free_port(), "--host", "0.0.0.0"]
    assert "TICKWELL_TOKEN_SECRET" in refusal(*serve, env={"TICKWELL_POSTGRES_URL": postgres_url})


def test_a_wrong_role_or_a_missing_store_gets_one_line():
    assert "'shceduler' is not a role" in refusal("serve", "--roles", "shceduler")
    assert "TICKWELL_CLICKHOUSE_URL is not set" in refusal("serve", "--roles", "queries")


KEYS = {"JWKS_URL": "https://127.0.0.1/keys", "TOKEN_AUDIENCE": "jobs", "TOKEN_ISSUER": "idp"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({**KEYS, "TOKEN_AUDIENCE": None}, "TICKWELL_TOKEN_AUDIENCE"),
        ({**KEYS, "TOKEN_ISSUER": " "}, "TICKWELL_TOKEN_ISSUER"),
        ({**KEYS, "JWKS_URL": "HTTP://idp.invalid/keys"}, "https"),
        ({"TOKEN_SECRET": "s" * 31}, "32 bytes"),
    ],
)
def test_a_node_does_not_start_where_a_strangers_token_could_pass(postgres_url, settings, words):
    env = {f"TICKWELL_{name}": value for name, value in settings.items()}
    env["TICKWELL_POSTGRES_URL"] = postgres_url
    assert words in refusal("serve", "--roles", "commands", "--port", free_port(), env=env)
