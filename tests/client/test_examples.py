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


def test_the_documented_tests_of_a_handler_pass_with_no_server(monkeypatch):
    section = (EXAMPLES.parent / "docs/client.md").read_text().split("### Testing a handler")[1]
    monkeypatch.syspath_prepend(EXAMPLES)
    names = {}
    exec(section.split("```python")[1].split("```")[0], names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 3
    for test in tests:
        test()
