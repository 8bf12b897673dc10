import getpass
import json
import os
import signal
import sys
import time
from datetime import UTC, datetime

import psutil
import pytest

from infra.cli.programs.handlers import run_command, run_shell
from tests.support.command import TICKWELL, Running, alive
from tickwell_client import LeasedRun, RunCancelled, RunFailed


def leased(payload=None, **more):
    now = datetime(2027, 1, 4, tzinfo=UTC)
    names = {"tenant": "t", "run_id": "r", "job_id": "j", "attempt": 1, **more}
    return LeasedRun(
        **names, scheduled_at=now, deadline=now, payload_json=json.dumps(payload).encode()
    )


def shell(folder, command):
    return {"command": command, "environment": {"HOME": str(folder)}}


def living(pids):
    return alive(each for each in psutil.process_iter() if each.pid in set(map(int, pids)))


def test_a_payload_is_input_and_never_a_command(tmp_path):
    payload = {"command": f"touch {tmp_path}/ran", "pad": "$(date) `date` " * 10_000}
    assert int(run_command(["wc", "-c"], leased(payload))) == len(json.dumps(payload)) + 1
    assert run_command(["true"], leased(payload)) == ""
    assert list(tmp_path.iterdir()) == []


def test_the_exit_code_is_the_outcome_and_the_end_of_the_output_is_kept():
    with pytest.raises(RunFailed, match="exit code 3") as failed:
        run_command(["sh", "-c", "seq 100000; echo why >&2; exit 3"], leased())
    assert failed.value.output.endswith("100000\nwhy\n")
    assert len(failed.value.output) < 10_000


def test_a_program_learns_of_its_run_but_not_of_the_workers_token(monkeypatch):
    monkeypatch.setenv("TICKWELL_TOKEN", "secret")
    script = 'echo "$TICKWELL_RUN_ID $TICKWELL_SCHEDULED_AT [$TICKWELL_TOKEN]"'
    assert run_command(["sh", "-c", script], leased()) == "r 2027-01-04T00:00:00.000Z []\n"


def test_a_program_gets_its_runs_trigger_and_trace_context():
    run = leased(trigger="manual", traceparent="00-a-b-01")
    script = 'echo "$TICKWELL_TRIGGER $TRACEPARENT"'
    assert run_command(["sh", "-c", script], run) == "manual 00-a-b-01\n"


def test_a_child_that_keeps_the_pipe_does_not_keep_the_run():
    child = psutil.Process(int(run_shell(leased({"command": "sleep 600 & echo $!"}))))
    assert alive([child])
    child.kill()


def test_a_background_process_may_write_after_its_run_has_ended(tmp_path, wait_until):
    background = "until [ -e go ]; do sleep 0.1; done; seq 100000 >&2 && touch finished"
    assert run_shell(leased(shell(tmp_path, f"({background}) >log &"))) == ""
    (tmp_path / "go").touch()
    wait_until((tmp_path / "finished").exists)


def cancel_when_up(folder, monkeypatch, command, **more):
    run = leased(shell(folder, command), **more)
    monkeypatch.setattr(run.cancelled, "is_set", (folder / "up").exists)
    with pytest.raises(RunCancelled) as cancelled:
        run_shell(run)
    return cancelled.value.output


@pytest.mark.parametrize("wrapper", ["", "timeout 600", "setsid"])
def test_a_cancel_ends_all_of_a_stubborn_program(tmp_path, monkeypatch, wrapper):
    monkeypatch.setattr("infra.cli.programs.running.KILL_AFTER_SECONDS", 0.1)
    (tmp_path / "stubborn").write_text("trap '' TERM; sleep 600 & echo $$ $!; touch up; wait")
    pids = cancel_when_up(tmp_path, monkeypatch, f"{wrapper} sh stubborn & wait").split()
    assert (len(pids), living(pids)) == (2, [])


def test_a_cancelled_program_may_tidy_up_after_its_shell_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr("infra.cli.programs.running.KILL_AFTER_SECONDS", 60)
    tidy = "trap 'sleep 0.5; echo tidied; exit' TERM; touch up; while :; do sleep 0.1; done"
    (tmp_path / "tidy.sh").write_text(tidy)
    assert cancel_when_up(tmp_path, monkeypatch, "sh tidy.sh; echo next").endswith("tidied\n")


def test_a_flood_of_output_does_not_keep_a_program_from_being_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("infra.cli.programs.running.KILL_AFTER_SECONDS", 0.3)
    output = cancel_when_up(tmp_path, monkeypatch, "trap '' TERM; echo y; touch up; yes")
    assert set(output) == set("y\n")


def test_tidying_up_ends_when_the_runs_time_does(tmp_path, monkeypatch):
    monkeypatch.setattr("infra.cli.programs.running.KILL_AFTER_SECONDS", 600)
    command = "trap 'touch asked' TERM; echo $$; touch up; while :; do sleep 0.1; done 2>/dev/null"

    def seconds_left():
        return 0 if (tmp_path / "asked").exists() else 600

    output = cancel_when_up(tmp_path, monkeypatch, command, seconds_left=seconds_left)
    assert living(output.split()) == []


def test_another_user_can_open_its_streams_and_gets_none_of_the_workers_secrets(monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret")
    command = "echo hi$CLOUD_KEY >/dev/stderr; cat /dev/stdin >/dev/stdout; id -un"
    run = leased({"command": command, "user": "nobody", "stdin": "in\n"})
    if os.geteuid() == 0:
        assert run_shell(run) == "hi\nin\nnobody\n"
    else:
        with pytest.raises(RunFailed, match="or as root"):
            run_shell(run)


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


# Holds a lock for as long as it lives, whatever it is told.
HOG = f"""echo step 1; exec {sys.executable} -c '
import fcntl, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
try:
    fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    open("overlap", "w")
print(os.getpid(), file=open("pids", "a"), flush=True)
time.sleep(600)'"""


def add_job(api, folder, command, **fields):
    job = {
        "schedule": {"cron": "@yearly"},
        "target": {"type": "queue", "queue": "q"},
        "payload": shell(folder, command),
        "retry": {"max_attempts": 1},
    }
    api.put("/jobs/a", job | fields).expect(201)


def worker(cli, folder, *options):
    return Running([TICKWELL, "work", "q", "--shell", *options], folder / "work", cli.env)


def started(folder):
    return (folder / "pids").read_text().split() if (folder / "pids").exists() else []


def first_attempt(cli, run_id):
    return next(iter(cli.json(f"runs show {run_id}")["attempts"]), {})


def test_a_program_that_times_out_has_ended_before_its_successor_starts(cli, api, tmp_path):
    add_job(api, tmp_path, HOG, overlap="queue", timeout_seconds=2)
    with worker(cli, tmp_path) as work:
        work.wait_until(lambda: "Working" in work.log)
        ids = [cli.json("jobs trigger a")["id"] for _ in range(2)]
        for run_id in ids:
            work.wait_until(lambda run_id=run_id: first_attempt(cli, run_id).get("output"), 60)
    assert not (tmp_path / "overlap").exists()
    attempts = [first_attempt(cli, run_id) for run_id in ids]
    assert {(each["outcome"], each["output"]) for each in attempts} == {("timed_out", "step 1\n")}


@pytest.mark.parametrize(("drain", "signals"), [("0.1s", 1), ("10m", 2)])
def test_the_end_of_a_drain_keeps_the_output_and_uses_no_attempt(
    cli, api, tmp_path, drain, signals
):
    add_job(api, tmp_path, "echo step 1; sleep 600 & echo $! >pids; wait")
    run_id = cli.json("jobs trigger a")["id"]
    with worker(cli, tmp_path, "--drain", drain) as work:
        pids = work.wait_until(lambda: started(tmp_path))
        if signals == 2:
            work.send(signal.SIGTERM)
            work.wait_until(lambda: "Finishing" in work.log)
            time.sleep(1.1)  # Signals within a second count as one.
        assert work.stop() == 0
    run = cli.json(f"runs show {run_id}")
    assert [(each["outcome"], each["output"]) for each in run["attempts"]] == [("lost", "step 1\n")]
    assert (run["status"], living(pids)) == ("retrying", [])


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_programs_of_a_dead_or_frozen_worker_end_before_the_retry(cli, api, tmp_path, fate):
    add_job(api, tmp_path, f"({HOG}); echo done")
    cli("jobs trigger a")
    with worker(cli, tmp_path, "--lease", "3s") as first:
        first.wait_until(lambda: started(tmp_path))
        first.send(fate)
        with worker(cli, tmp_path, "--lease", "3s") as second:
            second.wait_until(lambda: len(started(tmp_path)) == 2)
    assert not (tmp_path / "overlap").exists()


def test_a_worker_replaces_its_watchdog(cli, api, tmp_path, wait_until):
    add_job(api, tmp_path, "sleep 600 & echo $! >pids; wait")
    cli("jobs trigger a")
    with worker(cli, tmp_path) as work:
        pids = work.wait_until(lambda: started(tmp_path))
        (first,) = work.running("infra.cli.programs.watchdog")
        first.kill()
        work.wait_until(lambda: set(work.running("infra.cli.programs.watchdog")) - {first})
        time.sleep(0.5)  # Each program tells the new one of itself, ten times a second.
    wait_until(lambda: not living(pids))
