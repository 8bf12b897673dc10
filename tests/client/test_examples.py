import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import Running, environment
from tests.support.programs import program

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("worker", ["worker.py", "async_worker.py", "worker.mjs"])
def test_the_examples_work_together_and_stop_on_sigterm(node, api, tmp_path, worker):
    env = {"TICKWELL_URL": node.url, "TICKWELL_TENANT": api.tenant}
    interpreter = program("node") if worker.endswith(".mjs") else sys.executable
    with Running([interpreter, EXAMPLES / worker], tmp_path / "log", env) as running:
        output = subprocess.check_output(
            [sys.executable, EXAMPLES / "schedule.py"], env=environment(env), text=True
        )
        assert output.endswith("succeeded: reported on 2 regions\n")
        assert running.stop() == 0
        assert "WARNING" not in running.log
