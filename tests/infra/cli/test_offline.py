import asyncio
from typing import get_args

import click
import pytest

from domain.job.target import TargetType
from infra.cli import terminal
from infra.cli.main import main
from infra.cli.target_types import TARGET_TYPES
from infra.cli.values import format_duration, read_duration
from infra.settings import Settings
from infra.web.access.tokens import Tokens


def test_preview_points_out_a_clock_change_among_its_times(offline):
    shown = offline("preview '0 2 * * *' --timezone America/Chicago --after 2027-03-13 -n 2").stdout
    assert "Sun 2027-03-14 03:00:00 CDT  2027-03-14 08:00:00Z  the clocks skip its time" in shown


def test_preview_points_out_those_of_the_coming_year(offline):
    found = offline.json("preview '30 1 * * *' --timezone US/Central --after 2027-01-01 -n 1")
    assert found["times"] == ["2027-01-01T07:30:00.000Z"]
    assert [change["at"] for change in found["clock_changes"]] == ["2027-11-07T06:30:00.000Z"]


def test_the_command_line_knows_every_type_of_target():
    assert TARGET_TYPES.keys() == set(get_args(TargetType))


def test_a_table_lines_up_wide_characters(capsys):
    terminal.table(("A", "B"), [("日本", "x"), ("abc", "y")])
    assert capsys.readouterr().out == "A     B\n日本  x\nabc   y\n"


def test_preview_says_what_is_wrong(offline):
    assert "America/Chicago" in offline("preview @daily --timezone CST", 1).stderr


def test_a_node_accepts_the_token(offline):
    env = {"TICKWELL_TOKEN_SECRET": "s" * 32, "TICKWELL_TOKEN_AUDIENCE": "jobs"}
    env |= {"TICKWELL_TOKEN_TENANT_CLAIM": "org.name", "TICKWELL_TOKEN_SCOPE_CLAIM": "app.roles"}
    token = offline("token --tenant acme --scope work --subject ada", **env).stdout.strip()
    caller = asyncio.run(Tokens(Settings.from_env(env, roles=())).caller(token))
    assert (caller.tenant, caller.scopes) == ("acme", {"work"})
    assert caller.subject == "ada"
    offline("token --tenant acme --subject tickwell", 2, **env)
    assert offline.json("token --operator", **env)["claims"]["tenant"] == "*"
    offline("token --tenant '*'", 2, **env)
    assert "32 bytes" in offline("token --operator", 1, TICKWELL_TOKEN_SECRET="short").stderr
    assert "TICKWELL_TOKEN_SECRET" in offline("token --tenant acme", 1).stderr


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("5m", 300), ("1h30m", 5400), ("1.1h", 3960), ("250ms", 0.25), ("2d", 172_800)],
)
def test_durations_are_exact_and_read_back(text, seconds):
    assert read_duration(text) == read_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "m", "-5m", "1M", "1h30", "5 minutes", "1,5h", "nan"])
def test_what_is_not_surely_a_duration_is_refused(text):
    assert read_duration(text) is None


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(offline, shell):
    assert "_TICKWELL_COMPLETE" in offline(f"completion {shell}").stdout


@pytest.mark.parametrize(
    "name", ["jobs", "runs", "upcoming", "preview", "apply", "import", "work", "token", "status"]
)
def test_help_has_an_example(name):
    command = main.get_command(click.Context(main), name)
    assert f"tickwell {name}" in command.help
    for inner, each in getattr(command, "commands", {}).items():
        assert f"tickwell {name} {inner}" in each.help
