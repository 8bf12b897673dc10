import json
import re
import subprocess
import sys
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from infra.node import metric_files
from tests.support.command import environment
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "docker/alerts.yml"


def in_process(folder, code):
    """Runs the code as a process of the node that keeps its metrics in `folder`."""
    return subprocess.run(
        [sys.executable, "-c", f"from infra.metrics import *; {code}"],
        env=environment({"PROMETHEUS_MULTIPROC_DIR": folder}),
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def scrape(folder):
    return in_process(folder, "print(exposition().decode(), end='')")


def test_a_scrape_adds_up_the_nodes_processes(tmp_path):
    in_process(tmp_path, "observe_lateness('http', [100, -3, 101, 10**6]); LOST_LEASES.inc(2)")
    in_process(tmp_path, "observe_lateness('http', [5]); BACKLOG.labels('main').set(9)")
    in_process(tmp_path, "observe_lateness('http', []); BACKLOG.labels('main').set(4)")
    samples = {
        (sample.name.removeprefix("tickwell_"), sample.labels.get("le")): sample.value
        for family in text_string_to_metric_families(scrape(tmp_path))
        for sample in family.samples
        if sample.labels.get("target_type", "http") == "http"
    }
    buckets = [samples["lateness_seconds_bucket", le] for le in ("0.005", "0.1", "300.0", "+Inf")]
    assert buckets == [2, 3, 4, 5]
    assert round(samples["lateness_seconds_sum", None], 3) == 1000.206
    assert samples["lost_leases_total", None] == 2
    assert samples["backlog_runs", None] == 4


def test_a_process_counts_on_in_the_files_that_are_passed_on_to_it(tmp_path):
    former_pid = int(in_process(tmp_path, "LOST_LEASES.inc(2); print(os.getpid())"))
    files = len(list(tmp_path.iterdir()))
    code = "input(); from infra.metrics import LOST_LEASES; LOST_LEASES.inc()"
    env = environment({"PROMETHEUS_MULTIPROC_DIR": tmp_path})
    with subprocess.Popen([sys.executable, "-c", code], env=env, stdin=subprocess.PIPE) as process:
        metric_files.pass_on(str(tmp_path), former_pid, process.pid)
        process.communicate(b"\n")
    assert len(list(tmp_path.iterdir())) == files
    assert "tickwell_lost_leases_total 3.0" in scrape(tmp_path)


def test_no_gauge_keeps_a_value_that_is_out_of_date(tmp_path):
    def after(seconds):
        later = f"now = time.monotonic(); time.monotonic = lambda: now + {seconds}"
        text = in_process(tmp_path, f"{later}; print(exposition().decode(), end='')")
        families = text_string_to_metric_families(text)
        return {s.name: s.value for each in families if each.type == "gauge" for s in each.samples}

    in_process(
        tmp_path,
        "BACKLOG.labels('main').set(9); OUTBOX_DEPTH.labels('main').set(7); READ_LAG.set(0.19)",
    )
    assert {"tickwell_backlog_runs": 9, "tickwell_outbox_depth": 7}.items() <= after(0).items()
    ((name, lag),) = after(90).items()
    assert name == "tickwell_read_lag_seconds"
    assert lag > 90


def test_promtool_accepts_the_alert_rules():
    command = [program("promtool"), "check", "rules", ALERTS]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_queue_without_workers_alerts_once_it_has_lasted(tmp_path):
    def alerts_at(time, *alerts):
        return {"eval_time": time, "alertname": "TickwellQueueWithoutWorkers", "exp_alerts": alerts}

    firing = {
        "exp_labels": {"severity": "warning"},
        "exp_annotations": {"summary": "Runs are due in 2 queue(s) that no worker serves"},
    }
    series = {"series": 'tickwell_queues_without_workers{instance="a"}', "values": "0 2x9 0x9"}
    test = {
        "interval": "1m",
        "input_series": [series],
        "alert_rule_test": [alerts_at("3m"), alerts_at("8m", firing), alerts_at("15m")],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    command = [program("promtool"), "test", "rules", tmp_path / "test.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_alerts_and_docs_name_the_metrics_that_exist():
    from infra import metrics

    exposed = re.findall(r"# TYPE (\w+)", metrics.exposition().decode())
    exposed = {name for name in exposed if not name.endswith("_created")}
    docs = (ROOT / "docs/monitoring.md").read_text()
    in_alerts = re.findall(r"tickwell_\w+", ALERTS.read_text())
    assert {name.removesuffix("_bucket") for name in in_alerts} <= exposed
    assert set(re.findall(r"`(tickwell_\w+)`", docs)) == exposed
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    assert [rule["alert"] for rule in group["rules"] if rule["alert"] not in docs] == []
