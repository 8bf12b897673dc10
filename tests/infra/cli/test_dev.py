import socket

from infra.local.ports import free_port
from infra.local.services import read_env
from tests.support.api import Api
from tests.support.command import TICKWELL, Running, alive, refusal


def test_dev_fires_jobs_keeps_them_and_leaves_no_process_behind(tmp_path, receiver):
    port, data = free_port(), tmp_path / "data"
    api = Api(port).of("acme")
    command = [TICKWELL, "dev", "--data", data, "--port", port]
    left_in_the_shell = {"TICKWELL_CELLS": "wrong", "TICKWELL_KAFKA_SERVERS": "wrong"}
    job = {"schedule": {"delay_seconds": 0}, "target": {"type": "http", "url": receiver.url}}

    with Running(command, tmp_path / "first.log", left_in_the_shell) as dev:
        dev.wait_until(lambda: "Tickwell is ready" in dev.log)
        assert f"http://127.0.0.1:{port}/v1" in dev.log
        assert "TICKWELL_ANALYST_URL" in read_env(data)
        assert "is in use by another" in refusal(*command[1:])
        api.put("/jobs/hello", job).expect(201)
        receiver.wait_for(1)
        processes = dev.processes()
        assert dev.interrupt() == 0
        assert alive(processes) == []
        assert "Traceback" not in dev.log

    with Running(command, tmp_path / "second.log") as dev:
        dev.wait_until(lambda: "Tickwell is ready" in dev.log)
        (run,) = api.get("/jobs/hello/runs", fresh=True).expect(200)["items"]
        assert run["status"] == "succeeded"
        assert dev.stop() == 0


def test_a_busy_port_or_a_wrong_setting_is_told_before_any_server_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        dev = ["dev", "--data", tmp_path, "--port", port]
        assert f"port {port} is in use" in refusal(*dev)
        assert "TICKWELL_LEASE_SECONDS" in refusal(*dev, env={"TICKWELL_LEASE_SECONDS": "soon"})
    assert not (tmp_path / "postgres").exists()
