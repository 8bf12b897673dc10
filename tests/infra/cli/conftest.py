import json
import os
import shlex

import pytest
from click.testing import CliRunner

from infra.cli.main import main


class Cli:
    """Runs a command line in this process, which is far quicker than starting one."""

    def __init__(self, env):
        self.env = {name: None for name in os.environ if name.startswith("TICKWELL_")} | env

    def __call__(self, line, code=0, input=None, **env):
        result = CliRunner().invoke(
            main,
            shlex.split(line) if isinstance(line, str) else line,
            input,
            self.env | env,
            catch_exceptions=False,
            color=True,
            prog_name="tickwell",
        )
        assert result.exit_code == code, result.output
        return result

    def json(self, line, code=0, input=None, **env):
        return json.loads(self(f"{line} --json", code, input, **env).stdout)


@pytest.fixture
def cli(node, api, tenant):
    return Cli({"TICKWELL_URL": node.url, "TICKWELL_TENANT": tenant})


@pytest.fixture
def offline(receiver):
    """For commands that must not call a node."""
    yield Cli({"TICKWELL_URL": receiver.url})
    assert receiver.requests == []
