"""Earlier releases, whose code is taken from git history and run with this checkout's packages."""

import subprocess
import sys
from pathlib import Path

from infra.local.downloads import cached
from tests.support.command import environment

# The commit of each release, oldest first.
RELEASES = ["704f6945a49c5c811dca233810acfd248a25c8f9"]

_ROOT = Path(__file__).parents[2]


def release_env(commit):
    """The variables under which `tickwell`, and each process that it starts, is that release."""
    folder = cached(f"release-{commit}", lambda folder: _extract(commit, folder))
    env = {"PYTHONPATH": f"{folder}:{folder / 'client'}"}
    assert run_python("import infra; print(infra.__file__)", env).startswith(str(folder))
    return env


def run_python(script, env):
    command = [sys.executable, "-P", "-c", script]
    return subprocess.check_output(command, env=environment(env), text=True)


def _extract(commit, folder):
    archive = subprocess.run(["git", "-C", _ROOT, "archive", commit], capture_output=True)
    assert archive.returncode == 0, (
        f"the upgrade tests run the release at commit {commit}, which this checkout lacks: use a"
        f" full clone, or run `git fetch --unshallow` (git said: {archive.stderr.decode().strip()})"
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
