import getpass
import json
import signal
from datetime import UTC, datetime

import psutil
import pytest

from infra.cli.programs import run_command, run_shell
from tests.support.command import TICKWELL, Running, alive
from tickwell_client import LeasedRun, RunCancelled, RunFailed


def leased(payload=None):
    now = datetime(2027, 1, 4, tzinfo=UTC)
    names = {"tenant": "t", "run_id": "r", "job_id": "j", "attempt": 1}
    return LeasedRun(
        **names, scheduled_at=now, deadline=now, payload_json=json.dumps(payload).encode()
    )


def test_a_payload_is_input_and_never_a_command(tmp_path):
    payload = {"command": f"touch {tmp_path}/ran", "pad": "$(date) `date` " * 10_000}
    assert int(run_command(["wc", "-c"], leased(payload))) == len(json.dumps(payload)) + 1
    assert run_command(["true"], leased(payload)) == ""
    assert list(tmp_path.iterdir()) == []


def test_the_exit_code_is_the_outcome_and_the_end_of_the_output_is_kept():
    with pytest.raises(RunFailed, match="exit code 3") as failed:
        run_command(["sh", "-c", "seq 100000; echo why >&2; exit 3"], leased())
    assert failed.value.output.endswith("100000\nwhy\n")
    assert len(failed.value.output) < 4096


def test_a_program_learns_of_its_run_but_not_of_the_workers_token(monkeypatch):
    monkeypatch.setenv("TICKWELL_TOKEN", "secret")
    script = 'echo "$TICKWELL_RUN_ID $TICKWELL_SCHEDULED_AT [$TICKWELL_TOKEN]"'
    assert run_command(["sh", "-c", script], leased()) == "r 2027-01-04T00:00:00.000Z []\n"


def test_a_child_that_keeps_the_pipe_does_not_keep_the_run():
    child = psutil.Process(int(run_shell(leased({"command": "sleep 600 & echo $!"}))))
    assert alive([child])
    child.kill()


def test_a_cancel_ends_all_of_a_stubborn_program(tmp_path, wait_until, monkeypatch):
    monkeypatch.setattr("infra.cli.programs._KILL_AFTER_SECONDS", 0.1)
    run = leased({"command": f"trap '' TERM; sleep 600 & echo $!; touch {tmp_path}/up; wait"})
    monkeypatch.setattr(run.cancelled, "is_set", (tmp_path / "up").exists)
    with pytest.raises(RunCancelled) as cancelled:
        run_shell(run)
    child = int(cancelled.value.output)
    wait_until(lambda: not alive(each for each in psutil.process_iter() if each.pid == child))


def test_a_shell_command_runs_as_cron_would_run_it(tmp_path):
    payload = {
        "command": 'echo "$A $USER"; pwd; cat',
        "stdin": "input\n",
        "environment": {"A": "$(date)", "HOME": str(tmp_path)},
        "user": getpass.getuser(),
    }
    assert run_shell(leased(payload)) == f"$(date) {getpass.getuser()}\n{tmp_path}\ninput\n"


@pytest.mark.parametrize("payload", [None, {"command": 1}, {"command": "id", "user": "no such"}])
def test_a_payload_that_cannot_be_run_fails_for_good(payload):
    with pytest.raises(RunFailed) as failed:
        run_shell(leased(payload))
    assert not failed.value.retry


def test_an_imported_line_runs_and_is_drained_on_ctrl_c(cli, tmp_path):
    line = f"@yearly cd {tmp_path}; touch up; until [ -e go ]; do sleep 0.1; done; echo 100\\%"
    (job,) = cli.json("import crontab - --queue q", input=line)["jobs"]
    watch = Running([TICKWELL, "runs", "list", "--follow"], tmp_path / "watch", cli.env)
    work = Running([TICKWELL, "work", "q", "--shell"], tmp_path / "work", cli.env)
    with watch, work:
        run_id = cli.json(f"jobs trigger {job['id']}")["id"]
        work.wait_until((tmp_path / "up").exists)
        watch.wait_until(lambda: "running" in watch.log)
        work.send(signal.SIGINT)
        work.wait_until(lambda: "Finishing" in work.log)
        (tmp_path / "go").touch()
        assert work.process.wait(60) == 0
        watch.wait_until(lambda: "succeeded" in watch.log)
        assert watch.interrupt() == 130
    assert cli.json(f"runs show {run_id}")["attempts"][0]["output"] == "100%\n"
