"""Tickwell declares what it needs, and works with only that on the newest Python."""

import ast
import re
import subprocess
import sys
import tomllib
from hashlib import sha256
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from infra.local.downloads import cached, conda_forge
from tests.operations.trial import QUEUE, hook, runs_a_job
from tests.support.command import TICKWELL, environment
from tests.support.node import Cluster
from tests.support.stores import fresh_name

ROOT = Path(__file__).parents[2]
# The newest for which every pinned package has a wheel, so that no compiler is needed.
NEWEST_PYTHON = "3.14"
SERVER = ("domain", "commands", "projections", "queries", "infra")


def normal_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages(folder):
    """Each top-level name that is imported anywhere below the folder, with one file that does."""
    found = {}
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0]: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found[node.module.partition(".")[0]] = path
    return found


@pytest.mark.parametrize(
    ("folders", "project", "groups"),
    [
        ([*SERVER, "client"], "pyproject.toml", []),
        (["client"], "client/pyproject.toml", []),
        (["tests", "scripts"], "pyproject.toml", ["dev"]),
    ],
    ids=["server", "client", "tests"],
)
def test_every_import_is_a_declared_dependency(folders, project, groups):
    declared = tomllib.loads((ROOT / project).read_text())
    needs = declared["project"]["dependencies"]
    needs += [need for group in groups for need in declared["dependency-groups"][group]]
    own = {*SERVER, "tickwell_client", "tests", "benchmarks", *sys.stdlib_module_names}
    providers = packages_distributions()
    undeclared = {
        name: path
        for folder in folders
        for name, path in imported_packages(folder).items()
        if name not in own
        and set(map(normal_name, needs)).isdisjoint(map(normal_name, providers.get(name, [])))
    }
    assert undeclared == {}


def newest_python():
    """An interpreter that has the declared dependencies, less the local servers, and no other."""
    base = conda_forge(f"python-{NEWEST_PYTHON}", f"python {NEWEST_PYTHON}.*")
    inputs = [ROOT / "pyproject.toml", ROOT / "requirements.lock", ROOT / "docker/left-out.txt"]

    def install(folder):
        python = base / "bin/python"
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", folder]
        for option, path in zip(("requirements", "constraints", "excludes"), inputs, strict=True):
            command += [f"--{option}", path]
        subprocess.run(command, check=True)

    digest = sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    return cached(f"python-{NEWEST_PYTHON}-packages-{digest}", install) / "bin/python"


def test_a_node_works_with_kafka_on_the_newest_python(
    postgres_url, clickhouse_url, kafka_servers, receiver, tmp_path
):
    python = newest_python()
    env = {
        "PYTHONPATH": f"{ROOT}:{ROOT / 'client'}",
        "TICKWELL_POSTGRES_URL": postgres_url,
        "TICKWELL_CLICKHOUSE_URL": clickhouse_url,
        "TICKWELL_KAFKA_SERVERS": kafka_servers,
        "TICKWELL_KAFKA_PREFIX": fresh_name(),
    }
    subprocess.run([python, TICKWELL, "migrate"], env=environment(env), check=True)
    with Cluster(tmp_path, env) as cluster:
        node = cluster.start(prefix=[python])
        for target in (hook(receiver), QUEUE, {"type": "kafka", "topic": "reports"}):
            runs_a_job(node, target)
        assert {process.exe() for process in node.processes()} == {str(python.resolve())}
        assert node.stop() == 0
        assert "Traceback" not in node.log
