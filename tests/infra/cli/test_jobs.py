import json
import re
import socket

import pytest

from domain.times import MINUTE, format_instant
from tests.support.cell import Cell
from tests.support.history import now

NASTY = "\x1b]0;title\x07\x1b[2J\x9b31m[bold]x[/bold]\u202e\rStatus  ok\nStatus  ok"


def test_a_job_is_added_edited_paused_and_deleted(cli, api):
    cli(
        "jobs add a --every 1h30m --url http://127.0.0.1/x --header 'X-Key: s3cret' --timeout 5m"
        """ --label team:x --label env=test --payload '{"n": 1.10}' --paused"""
    )
    job = api.get("/jobs/a").json
    assert (job["schedule"]["every_seconds"], job["timeout_seconds"]) == (5400, 300)
    assert (job["labels"], job["status"]) == ({"team": "x", "env": "test"}, "paused")
    assert cli.json("jobs show a") == job
    assert "1.10" in cli("jobs show a --json").stdout
    assert "s3cret" not in cli("jobs show a").stdout
    assert "--replace" in cli("jobs add a --cron @yearly --queue q", 1).stderr

    job = cli.json(
        "jobs edit a --cron @yearly --queue q --unset labels.team --set on_failure.pause_after=3"
    )
    assert job["target"] == {"type": "queue", "queue": "q"}
    assert (job["labels"], job["on_failure"]["pause_after"]) == ({"env": "test"}, 3)
    assert "Next run" in cli("jobs resume a").stdout
    assert re.search(r"a +\S*active\S* +@yearly \(UTC\) +queue q", cli("jobs list").stdout)
    assert len(cli.json("upcoming --job a -n 3")) == 3
    cli("jobs delete a")
    cli("jobs delete a", 3)


def test_a_pause_takes_an_end_and_a_trigger_a_payload(cli, api):
    for name in "ab":
        cli(f"jobs add {name} --cron @yearly --queue q")
    assert "is paused until" in cli("jobs pause a --until 2h --note upgrade").stdout
    assert cli.json("jobs pause --all --until 3h --note other --yes") == {"jobs": 1}
    assert "upgrade" in cli("jobs show a").stdout
    assert cli.json("jobs show a")["paused_until"] < cli.json("jobs show b")["paused_until"]
    trace = f"00-{'a' * 32}-{'b' * 16}-01"
    cli("jobs trigger a --payload [1]", TRACEPARENT=trace)
    [run] = api.post("/queues/q/leases", {"wait_seconds": 60}).json["runs"]
    assert (run["payload"], run["traceparent"]) == ([1], trace)
    assert json.loads(cli(f"runs payload {run['run_id']}").stdout) == [1]


def test_a_dry_run_stores_nothing(cli):
    cli("jobs add a --every 1h --queue q --dry-run")
    cli("jobs show a", 3)


def test_a_payload_file_is_sent_as_written(cli, api, tmp_path):
    (tmp_path / "p.json").write_text('{"é": 1.10}\r\n', encoding="utf-16")
    cli(f"jobs add a --every 1h --queue q --payload @{tmp_path}/p.json")
    assert '{"é": 1.10}'.encode() in api.get("/jobs/a").body
    assert "<stdin>:2:" in cli("jobs edit a --payload @-", 1, '{\n"a": NaN}').stderr


def test_a_filter_counts_before_it_acts(cli):
    for name in "ab":
        cli(f"jobs add {name} --every 1h --queue q --label name:{name}")
    assert "would delete 2 jobs; add --yes" in cli("jobs delete --all", 1).stderr
    assert cli.json("jobs delete --all --dry-run") == {"jobs": 2}
    assert cli.json("jobs pause --label name:a --yes") == {"jobs": 1}
    assert [job["id"] for job in cli.json("jobs pause nope b", 6)] == ["b"]


def test_runs_are_followed_retried_and_cancelled(cli, receiver):
    receiver.answer(500, 200)
    cli(f"jobs add a --cron @yearly --url {receiver.url} --max-attempts 1")
    run = cli.json("jobs trigger a --follow", 5)
    assert run["id"] in cli("runs list --status failed --from 1h").stdout
    assert cli.json("runs retry --job a --dry-run") == {"runs": 1}
    assert cli.json(f"runs retry {run['id']} --follow")["attempt_count"] == 2
    cli(f"runs cancel {run['id']}", 1)
    cli("jobs edit a --queue q")
    assert "is cancelled" in cli(f"runs cancel {cli.json('jobs trigger a')['id']}").stdout


def test_a_tenants_text_stays_text(cli, api):
    cli(["jobs", "add", "a", "--cron=@yearly", "--queue=q", f"--description={NASTY}"])
    run_id = cli.json("jobs trigger a")["id"]
    (leased,) = api.post("/queues/q/leases", {"worker": NASTY}).expect(200)["runs"]
    report = {"token": leased["token"], "outcome": "failed", "error": NASTY, "output": NASTY}
    api.post("/reports", {"reports": [report]}).expect(200)
    for line in ("jobs show a", f"runs show {run_id}", "runs list", "jobs show a --json"):
        shown = re.sub(r"\x1b\[\d+m", "", cli(line).stdout)
        assert "[bold]x[/bold]" in shown
        assert shown.replace("\n", "").isprintable()
        assert "\nStatus  ok" not in shown
    assert cli.json("jobs show a")["description"] == NASTY


def test_job_ids_are_completed(cli):
    cli("jobs add nightly --every 1h --queue q")
    cli("jobs list")
    asked = {"_TICKWELL_COMPLETE": "bash_complete", "COMP_CWORD": "3"}
    assert cli("", COMP_WORDS="tickwell jobs show ni", **asked).stdout == "plain,nightly\n"


def test_status_shows_leases_backlog_and_lag(cli):
    status = cli.json("status")
    assert status["queries"]["lag_seconds"] >= 0
    assert status["cells"][0]["leases"][0]["holder"] in cli("status").stdout


def test_a_node_that_is_away_has_its_own_exit_code(offline, monkeypatch):
    monkeypatch.setattr("infra.cli.options.node._RETRY_SECONDS", 0)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        result = offline(f"jobs list --node 127.0.0.1:{held.getsockname()[1]}", 4)
    assert "TICKWELL_URL" in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "jobs add a --queue q",
        "jobs add a --every 5m --cron @daily --queue q",
        "jobs add a --every 1M --queue q",
        "jobs add a --every 5m --queue q --set priority=high",
        "jobs edit a",
        "jobs edit a --set payload.n=1",
        "jobs edit a --set dry_run=true",
        "jobs delete",
        "jobs delete a --all",
        "jobs delete a --dry-run",
        "jobs delete --all --yes --tenant ''",
        "runs retry --job a --follow",
        "runs list --from 2027",
        "work q",
        "work q --shell -- date",
        "work q --shell --tenant -",
        "work q -- no-such-program",
    ],
)
def test_a_wrong_command_line_reaches_no_node(offline, line):
    offline(line, 2)


def test_a_job_that_cannot_be_read_is_deleted(cli, api, node):
    cli("jobs add a --cron @yearly --queue q")
    cell = Cell(node.env["TICKWELL_POSTGRES_URL"])
    cell.sql("UPDATE jobs SET state = 'garbage' WHERE tenant = %s", api.tenant)
    assert "Deleted a." in cli("jobs delete a").stdout
    api.get("/jobs/a").expect(404)


def test_a_late_job_is_found_with_what_its_run_waits_for(cli, api):
    ten_minutes_ago = format_instant(now() - 10 * MINUTE)
    job = {"schedule": {"at": ten_minutes_ago}, "target": {"type": "queue", "queue": "q"}}
    api.put("/jobs/a", job).expect(201)
    assert [job["id"] for job in cli.json("jobs list --health late")] == ["a"]
    assert "waiting for a worker" in cli("runs list").stdout
    assert re.search(r"q +1 +\S.* 0 +0 +0 +-", cli("queues").stdout)
