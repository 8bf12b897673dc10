"""What can be checked of docker/ without a container engine."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import clickhouse_connect
import jwt
import pytest
import yaml
from clickhouse_connect.driver.exceptions import DatabaseError

from domain.times import SECOND
from infra.local.clickhouse import ClickHouse
from infra.settings import DEFAULT_PORT, Settings
from projections.views import VIEWS
from tests.operations.trial import QUEUE, hook, runs_a_job
from tests.support.command import environment, tickwell
from tests.support.history import History
from tests.support.node import Node
from tests.support.programs import program
from tests.support.proxy import Proxy

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"
SECRETS = ("POSTGRES_PASSWORD", "CLICKHOUSE_PASSWORD", "ANALYST_PASSWORD", "TICKWELL_TOKEN_SECRET")
SECONDS_TO_CLOSE = 4


def stages():
    """Each stage's instructions, as pairs of a keyword and the rest."""
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
    parts = re.split(r"^FROM .*", text, flags=re.MULTILINE)[1:]
    return [re.findall(r"^([A-Z]+) (.*)", part, re.MULTILINE) for part in parts]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The folder that the build stage leaves, with a new environment for the base image's."""
    folder = tmp_path_factory.mktemp("image")
    base, source, installed = folder / "base", folder / "source", folder / "tickwell"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", base], check=True)
    uv = [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "pip", "install", "--quiet", "--python", base, "pip"], check=True)
    source.mkdir()
    env = environment()
    env["PATH"] = f"{base}/bin:{env['PATH']}"
    for keyword, rest in stages()[0]:
        if keyword == "COPY":
            *paths, target = rest.split()
            for path in map(ROOT.joinpath, paths):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, source / target)
        elif keyword == "RUN":
            command = rest.replace("/opt/tickwell", str(installed))
            subprocess.run(command, shell=True, cwd=source, env=env, check=True)
    # The last stage has neither.
    shutil.rmtree(source)
    shutil.rmtree(base)
    return installed


def test_the_image_has_no_local_servers_and_says_so(image, tmp_path):
    packages = {path.name.split("-")[0] for path in image.glob("lib/*/site-packages/*.dist-info")}
    assert "tickwell" in packages
    assert not packages & {"chdb_core", "py_rattler", "pandas", "numpy", "pyarrow", "pytest", "uv"}
    for command in ("dev", "services"):
        result = subprocess.run(
            [image / "bin/tickwell", command], cwd=tmp_path, capture_output=True, text=True
        )
        (line,) = result.stderr.splitlines()
        assert (result.returncode, "no local servers" in line) == (1, True)


def test_the_image_serves_a_node_that_passes_its_probes(image, kafka_cluster, receiver):
    last_stage = dict(stages()[-1])
    assert int(last_stage["USER"].partition(":")[0]) > 0
    node = Node(kafka_cluster.folder, kafka_cluster.env)
    node.command[0] = str(image / "bin" / json.loads(last_stage["ENTRYPOINT"])[0])
    check = last_stage["HEALTHCHECK"].partition("CMD")[2]
    python, *arguments = json.loads(check.replace(str(DEFAULT_PORT), str(node.port)))

    def is_healthy():
        return not subprocess.run([image / "bin" / python, *arguments]).returncode

    subprocess.run([node.command[0], "migrate"], env=environment(node.env), check=True)
    with node:
        runs_a_job(node.wait(), hook(receiver))
        assert is_healthy()
        for path in ("/", "/docs", "/metrics", *probes().values()):
            assert node.api.get(path).status == 200, path
        assert node.stop() == 0
    assert not is_healthy()


def test_compose_gives_its_nodes_settings_that_they_take_and_time_to_drain():
    def config(secrets):
        command = [program("docker-compose"), "-f", DOCKER / "compose.yml", "--env-file=/dev/null"]
        env = environment(dict.fromkeys(SECRETS, secrets))
        return subprocess.run([*command, "config"], env=env, capture_output=True, text=True)

    assert "docs/deploying.md" in config(None).stderr
    result = config("0123456789abcdef" * 2)
    assert (result.returncode, result.stderr) == (0, "")
    services = yaml.safe_load(result.stdout)["services"]
    for node in (services["node-1"], services["node-2"]):
        settings = Settings.from_env(node["environment"])
        assert settings.checks_callers and settings.kafka_servers
        assert int(node["stop_grace_period"][:-1]) > settings.drain / SECOND + SECONDS_TO_CLOSE
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_analysts_login_reads_every_view_and_no_table(tmp_path, monkeypatch):
    monkeypatch.setenv("ANALYST_PASSWORD", "from-compose")
    (tmp_path / "users.d").mkdir()
    # Under another name, since the local server has an analyst of its own.
    login = re.sub(r"\banalyst\b", "guest", (DOCKER / "analyst.xml").read_text())
    (tmp_path / "users.d" / "analyst.xml").write_text(login)
    with ClickHouse(tmp_path) as server:
        History(server.url).close()
        url = f"http://guest:from-compose@127.0.0.1:{server.port}"
        with closing(clickhouse_connect.get_client(dsn=url)) as analyst:
            for view in VIEWS:
                analyst.query(f"SELECT * FROM tickwell.{view.name}")
            with pytest.raises(DatabaseError, match="ACCESS_DENIED"):
                analyst.query("SELECT * FROM tickwell.job_states")


def test_the_guides_operator_token_expires():
    guide = (ROOT / "docs/deploying.md").read_text()
    command = re.search(r"token=\$\(docker compose exec -T node-1 tickwell (.*)\)", guide)[1]
    token = tickwell(*shlex.split(command), env={"TICKWELL_TOKEN_SECRET": "s" * 32}).stdout
    claims = jwt.decode(token.strip(), "s" * 32, ["HS256"])
    assert claims["tenant"] == "*"
    assert claims["exp"] <= time.time() + 3601


def test_clickhouse_keeps_no_log_tables_under_compose_or_locally(tmp_path, stores):
    def log_tables(url):
        with closing(clickhouse_connect.get_client(dsn=url)) as client:
            client.command("SYSTEM FLUSH LOGS")
            stored = (
                "SELECT name FROM system.tables WHERE database = 'system' AND engine LIKE '%Tree'"
            )
            return {name for (name,) in client.query(stored).result_rows}

    with stores.clickhouse_database() as url:
        assert log_tables(url.rpartition("/")[0]) == set()

    volumes = yaml.safe_load((DOCKER / "compose.yml").read_text())["services"]["clickhouse"][
        "volumes"
    ]
    (mounted,) = (each.partition(":")[0] for each in volumes if "/config.d/" in each)
    overrides = ElementTree.parse(DOCKER / mounted)
    # One stays on, to show that this server would have kept the others.
    overrides.getroot().remove(overrides.find("part_log"))
    (tmp_path / "config.d").mkdir()
    overrides.write(tmp_path / "config.d/logs.xml")
    logs = ("part", "query", "text", "trace", "metric", "asynchronous_metric", "processors_profile")
    as_in_the_image = "".join(f"<{n}_log><database>system</database></{n}_log>" for n in logs)
    with ClickHouse(tmp_path, as_in_the_image) as server:
        assert log_tables(server.url) == {"part_log"}


def manifest():
    return {
        each["kind"]: each for each in yaml.safe_load_all((DOCKER / "kubernetes.yml").read_text())
    }


def probes():
    (container,) = manifest()["Deployment"]["spec"]["template"]["spec"]["containers"]
    return {name: each["httpGet"]["path"] for name, each in container.items() if "Probe" in name}


def test_kubernetes_lets_a_node_drain_and_takes_one_at_a_time():
    objects = manifest()
    pod = objects["Deployment"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    settings = Settings.from_env({each["name"]: each["value"] for each in container["env"]}, ())
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    needed = pause + settings.drain / SECOND + SECONDS_TO_CLOSE
    assert pod["spec"]["terminationGracePeriodSeconds"] > needed

    budget, labels = objects["PodDisruptionBudget"]["spec"], pod["metadata"]["labels"]
    assert budget["selector"]["matchLabels"] == objects["Service"]["spec"]["selector"] == labels
    assert budget["maxUnavailable"] < objects["Deployment"]["spec"]["replicas"]
    assert (
        objects["Job"]["spec"]["template"]["spec"]["containers"][0]["image"] == container["image"]
    )


def test_a_pod_stays_in_its_service_while_clickhouse_is_away(cluster):
    with ClickHouse(cluster.folder / "clickhouse") as server:
        url = server.url
    node = cluster.launch("commands,queries", {"TICKWELL_CLICKHOUSE_URL": url})
    node.wait(probes()["readinessProbe"])
    for path in ("/readyz", "/readyz?role=queries"):
        assert "ClickHouse" in node.api.get(path).expect(503)["detail"]


def test_a_pod_stays_in_its_service_and_answers_queries_while_postgres_is_away(cluster):
    with Proxy(cluster.env["TICKWELL_POSTGRES_URL"]) as proxy:
        node = cluster.start(env={"TICKWELL_POSTGRES_URL": proxy.url})
        api = runs_a_job(node, QUEUE)
        proxy.close()
        node.api.get("/readyz").expect(503)
        for probe in ("readinessProbe", "livenessProbe"):
            node.api.get(probes()[probe]).expect(200)
        assert len(api.get("/runs").expect(200)["items"]) == 1


def test_a_new_pod_waits_for_the_migration_of_postgres(cluster, postgres_url):
    node = cluster.launch("commands,queries", {"TICKWELL_POSTGRES_URL": postgres_url})
    node.wait("/readyz?role=queries").api.get(probes()["startupProbe"]).expect(503)
