import asyncio
import json
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from domain.errors import Unavailable
from infra.node.pass_monitor import PassMonitor, failing_passes
from infra.node.sizing import FOLDER_VARIABLE
from infra.settings import Settings
from infra.web.probes import PassesProbe
from tests.support.programs import program

ALERTS = Path(__file__).parents[3] / "docker/alerts.yml"
BREAK = """
    CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN RAISE 'a private detail'; END$$
"""


@pytest.fixture
def play(monkeypatch, tmp_path):
    """Plays a pass a second: `x` fails, `u` finds Postgres unavailable and `.` succeeds."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))

    def play(passes, name="planner", cell="main"):
        now = [0]
        monitor = PassMonitor(cell, lambda: now[0])
        for each in passes:
            now[0] += 1
            if each == ".":
                monitor.succeeded(name)
            else:
                monitor.failed(name, Unavailable() if each == "u" else ValueError())

    return play


@pytest.mark.parametrize(
    ("passes", "is_failing"),
    [
        ("xxx", False),
        ("xxxx", True),
        ("x.x.x.", True),
        ("x...x...x...x", False),
        ("xxxx...", False),
        ("uuuu", True),
        ("uuuu.", False),
    ],
)
def test_when_a_pass_keeps_failing(play, passes, is_failing):
    play(passes)
    assert failing_passes() == ({"main": {"planner"}} if is_failing else {})


def test_neither_upkeep_nor_an_ended_process_counts(play, tmp_path):
    play("xxxx", "pruner")
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        (tmp_path / f"{ended.pid}.main.claims.failing").touch()
    assert failing_passes() == {}


def test_a_node_is_ready_while_it_can_schedule_in_one_cell(play):
    probe = PassesProbe(Settings(cells={"main": "", "eu": ""}))
    play("uuuu", "claims", "eu")
    assert asyncio.run(probe.ready()) is None
    play("xxxx")
    assert "(claims, planner)" in asyncio.run(probe.ready())


def test_a_node_whose_passes_keep_failing_is_not_ready_until_they_work(cluster):
    node = cluster.start("commands,scheduler", {"TICKWELL_LEASE_SECONDS": "2"})
    with psycopg.connect(cluster.env["TICKWELL_POSTGRES_URL"], autocommit=True) as postgres:
        postgres.execute(BREAK)
        # The reaper fails in the duties process, and dispatches in a dispatcher and a web process.
        for name, write in (("reaper", "UPDATE OF dead"), ("dispatches", "UPDATE")):
            postgres.execute(
                f"CREATE TRIGGER {name} BEFORE {write} ON leases EXECUTE FUNCTION broken()"
            )
            node.wait_until(
                lambda n=name: n in node.api.get("/readyz").json_or_problem.get("detail", "")
            )
        assert "private" not in node.api.get("/readyz").expect(503)["detail"]
        node.api.get("/readyz?role=commands").expect(200)
        counted = b'tickwell_failed_passes_total{cell="main",pass="reaper"}'
        assert counted in node.api.get("/metrics").body
        postgres.execute("DROP FUNCTION broken CASCADE")
    node.wait()


def test_the_alert_fires_for_passes_that_keep_failing_and_not_for_one_failure(tmp_path):
    def series(name, values):
        labels = f'instance="a",cell="main",pass="{name}"'
        return {"series": f"tickwell_failed_passes_total{{{labels}}}", "values": values}

    alert = {
        "exp_labels": {"instance": "a", "cell": "main", "pass": "planner", "severity": "critical"},
        "exp_annotations": {"summary": "The pass planner of a keeps failing in the cell main"},
    }
    test = {
        "interval": "30s",
        "input_series": [series("planner", "0+30x12"), series("reaper", "0 0 1+0x10")],
        "alert_rule_test": [
            {"eval_time": at, "alertname": "TickwellPassesFailing", "exp_alerts": [alert]}
            for at in ("4m", "5m")
        ],
    }
    file = tmp_path / "test.yml"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    result = subprocess.run([program("promtool"), "test", "rules", file], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
