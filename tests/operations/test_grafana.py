"""The queries of the Grafana dashboard, against a real Prometheus that scrapes a real node."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from infra import metrics
from infra.local.ports import free_port
from tests.support.api import Api
from tests.support.command import Running
from tests.support.programs import program

DASHBOARD = json.loads((Path(__file__).parents[2] / "docker/grafana-dashboard.json").read_text())
QUERIES = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture
def prometheus(node, tmp_path):
    """The API of a Prometheus that scrapes the shared node."""
    scrape = {"job_name": "tickwell", "static_configs": [{"targets": [f"127.0.0.1:{node.port}"]}]}
    config = {"global": {"scrape_interval": "2s"}, "scrape_configs": [scrape]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    api = Api(free_port())
    command = [
        program("prometheus"),
        f"--config.file={tmp_path / 'prometheus.yml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        f"--web.listen-address=127.0.0.1:{api.port}",
    ]

    def is_ready():
        with suppress(OSError):
            return api.get("/-/ready").status == 200

    with Running(command, tmp_path / "log") as running:
        running.wait_until(is_ready)
        yield api


def test_every_query_gives_series_with_the_labels_of_its_legend(
    prometheus, node, api, receiver, wait_until
):
    job = {"schedule": {"every_seconds": 1}, "target": {"type": "http", "url": receiver.url}}
    api.put("/jobs/tick", job).expect(201)
    for query in QUERIES:
        expression = query["expr"].replace("$__rate_interval", "5m")

        def series(expression=expression):
            return prometheus.get("/api/v1/query", query=expression).expect(200)["data"]["result"]

        first, *_ = wait_until(series, timeout=180, what=expression)
        # A panel for something that has never happened shows a zero, which has no labels.
        if "vector(0)" not in expression:
            assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) == first["metric"].keys()


def test_the_dashboard_shows_every_metric_and_no_other():
    exposed = re.findall(r"# TYPE (\w+)", metrics.exposition().decode())
    shown = {name for query in QUERIES for name in re.findall(r"tickwell_\w+", query["expr"])}
    assert {name.removesuffix("_bucket") for name in shown} == {
        name for name in exposed if not name.endswith("_created")
    }
