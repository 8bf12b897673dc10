"""The example worker for Node.js, against a real node."""

from pathlib import Path

import pytest

from tests.support.command import Running
from tests.support.programs import program

WORKER = Path(__file__).parents[2] / "examples" / "worker.mjs"

# The handler does what the payload says. With `until`, it works until that file exists.
PROGRAM = f"""
import {{ existsSync }} from "node:fs";
import {{ setTimeout as sleep }} from "node:timers/promises";
import {{ RunFailed, work }} from "{WORKER.as_uri()}";

async function handle({{ run_id, attempt, payload }}, signal) {{
  console.log(`began ${{run_id}}`);
  if (payload.fail === "for good") throw new RunFailed("no use", {{ retry: false }});
  if (payload.fail === "once" && attempt === 1) throw new Error("try again");
  while (payload.until && !existsSync(payload.until)) await sleep(50, null, {{ signal }});
  return "done";
}}
await work("q", handle, {{ leaseSeconds: 300, heartbeatSeconds: 0.2, drainSeconds: 300 }});
"""


@pytest.fixture
def worker(node, api, tmp_path):
    (script := tmp_path / "main.mjs").write_text(PROGRAM)
    env = {"TICKWELL_URL": node.url, "TICKWELL_TENANT": api.tenant}
    with Running([program("node"), script], tmp_path / "log", env) as running:
        yield running


@pytest.fixture
def begin(client, worker):
    """Triggers a run with that payload, and returns its id once the handler has it."""

    def begin(job_id, payload, **fields):
        target = {"type": "queue", "queue": "q"}
        schedule = {"at": "2100-01-01T00:00:00Z"}
        client.put_job(job_id, schedule=schedule, target=target, payload=payload, **fields)
        run_id = client.trigger_job(job_id).id
        worker.wait_until(lambda: f"began {run_id}" in worker.log)
        return run_id

    return begin


def outcomes(client, run_id):
    run = client.wait_for_run(run_id, timeout_seconds=120)
    return [(attempt.outcome, attempt.error or attempt.output) for attempt in run.attempts]


def test_it_reports_failures_and_learns_of_a_cancel_by_heartbeat(client, begin, tmp_path):
    endless = begin("endless", {"until": str(tmp_path / "never")})
    final = begin("final", {"fail": "for good"})
    retried = begin("retried", {"fail": "once"}, retry={"initial_delay_seconds": 1})
    client.cancel_run(endless)

    assert outcomes(client, final) == [("failed", "no use")]
    assert outcomes(client, retried) == [("failed", "try again"), ("succeeded", "done")]
    assert outcomes(client, endless) == [("cancelled", "the run was cancelled")]


def test_a_signal_lets_runs_finish_and_a_second_gives_them_up(client, worker, begin, tmp_path):
    finishing = begin("finishing", {"until": str(tmp_path / "finish")})
    endless = begin("endless", {"until": str(tmp_path / "never")}, delivery="at_most_once")
    worker.process.terminate()
    worker.wait_until(lambda: "stopping, with 2 runs" in worker.log)
    (tmp_path / "finish").touch()
    assert outcomes(client, finishing) == [("succeeded", "done")]

    assert worker.stop() == 0
    assert outcomes(client, endless) == [("lost", "the worker shut down")]


def test_it_ends_with_the_nodes_words_when_its_request_is_rejected(node, tmp_path):
    env = {"TICKWELL_URL": node.url, "TICKWELL_TENANT": "Not-a-tenant!"}
    with Running([program("node"), WORKER], tmp_path / "log", env) as running:
        assert running.process.wait(120) == 1
        assert "urn:tickwell:problem:" in running.log
