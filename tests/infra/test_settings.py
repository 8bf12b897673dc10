import re
from pathlib import Path

import pytest

from infra.settings import Settings, SettingsError, is_loopback

ROOT = Path(__file__).parents[2]
POSTGRES = {"TICKWELL_POSTGRES_URL": "postgresql://u:hunter2@db/tickwell"}
CLICKHOUSE = {"TICKWELL_CLICKHOUSE_URL": "http://u:hunter2@ch:8123"}
KAFKA = {"TICKWELL_KAFKA_SERVERS": "a:9092,b:9092"}


def test_defaults_are_those_of_the_contract_and_an_empty_value_is_unset():
    settings = Settings.from_env({**POSTGRES, **CLICKHOUSE, "TICKWELL_LEASE_SECONDS": ""})
    assert (settings.lease, settings.drain) == (10_000, 25_000)
    assert (settings.history_days, settings.event_days) == (None, 7)
    assert (settings.allowed_networks, settings.kafka_servers) == ((), ())


@pytest.mark.parametrize(
    ("roles", "stores"),
    [
        (["commands", "scheduler"], POSTGRES),
        (["queries", "projector"], CLICKHOUSE),
        (["relay"], POSTGRES | KAFKA),
        (["relay"], POSTGRES | CLICKHOUSE),
    ],
)
def test_a_role_needs_its_own_stores_and_no_other(roles, stores):
    assert Settings.from_env(stores, roles).roles == set(roles)
    for missing in stores:
        with pytest.raises(SettingsError, match="is not set"):
            Settings.from_env({k: v for k, v in stores.items() if k != missing}, roles)


def test_further_cells_join_the_main_one():
    env = {**POSTGRES, "TICKWELL_CELLS": "eu=postgresql://eu/t?sslmode=require us=postgres://us/t"}
    assert Settings.from_env(env, ["commands"]).cells == {
        "main": POSTGRES["TICKWELL_POSTGRES_URL"],
        "eu": "postgresql://eu/t?sslmode=require",
        "us": "postgres://us/t",
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_URL", "mysql://u:hunter2@db/t"),
        ("CLICKHOUSE_URL", "tcp://u:hunter2@ch:9000"),
        ("CLICKHOUSE_URL", "http://u:hunter2@ch:port"),
        ("CLICKHOUSE_URL", "http://u:hunter2@ch/a;b"),
        ("CELLS", "postgresql://u:hunter2@db/t"),
        ("CELLS", "main=postgresql://u:hunter2@db/t"),
        ("KAFKA_SERVERS", "broker"),
        ("LEASE_SECONDS", "ten"),
        ("LEASE_SECONDS", "0"),
        ("DRAIN_SECONDS", "nan"),
        ("HISTORY_DAYS", "-1"),
        ("ALLOWED_NETWORKS", "10.0.0.0/33"),
        ("PROCESSES", "1.5"),
        ("TRUST_PROXY", "maybe"),
        ("CA_FILE", "/no/such\nfile"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_that_quotes_no_password(name, value):
    with pytest.raises(SettingsError, match=f"TICKWELL_{name}") as refusal:
        Settings.from_env({**POSTGRES, **CLICKHOUSE, f"TICKWELL_{name}": value})
    assert "\n" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_printed_settings_show_no_secret():
    env = {**POSTGRES, **CLICKHOUSE, "TICKWELL_TOKEN_SECRET": "hunter2" * 8}
    assert "hunter2" not in repr(Settings.from_env(env))


def test_only_this_machines_own_addresses_count_as_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.8.8", "::1", "localhost"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "localhost.example.com"]))


def test_the_manual_lists_every_setting():
    def names(path):
        return set(re.findall(r"TICKWELL_[A-Z_]*[A-Z]", (ROOT / path).read_text()))

    assert names("infra/settings.py") - names("docs/processes.md") == set()
