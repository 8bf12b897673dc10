import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from infra.node.supervisor import programs
from infra.settings import Settings
from tests.support.command import alive
from tests.support.receiver import Answer, Receiver


@pytest.mark.parametrize(
    ("roles", "modules"),
    [
        ({"commands", "queries"}, ["server"]),
        ({"scheduler"}, ["server", "dispatcher", "dispatcher", "duties"]),
        ({"relay", "projector"}, ["server", "read_side"]),
    ],
)
def test_a_node_runs_only_the_processes_of_its_roles(roles, modules):
    wanted = programs(Settings(roles=frozenset(roles), processes=2))
    assert [program.module.rpartition(".")[2] for program in wanted] == modules


def test_the_supervisor_loads_no_heavy_library():
    script = "import sys, infra.cli.main, infra.cli.operator_commands.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"psycopg", "falcon", "kafka", "clickhouse_connect", "eventsourcing"} & set(loaded)


def test_a_dead_process_is_replaced_and_none_outlives_the_supervisor(cluster, wait_until):
    node = cluster.start("scheduler")
    (first,) = node.wait_until(lambda: node.running("infra.node.dispatcher"))
    first.kill()
    node.wait_until(lambda: node.running("infra.node.dispatcher") not in ([], [first]))

    processes = node.processes()
    assert {os.getpgid(each.pid) for each in processes} == {node.process.pid}
    node.process.kill()
    wait_until(lambda: not alive(processes))


def test_a_node_that_is_short_of_sockets_starts_an_extra_dispatcher(cluster, tenant):
    node = cluster.start("commands,scheduler", prefix=["prlimit", "--nofile=256"])
    (first,) = node.wait_until(lambda: node.running("infra.node.dispatcher"))
    with ExitStack() as stack:
        for host in range(8):
            target = {"type": "http", "url": stack.enter_context(Receiver()).url}
            for n in range(25):
                job = {"schedule": {"cron": "*/3 * * * * *"}, "target": target}
                node.api.of(tenant).put(f"/jobs/job-{host}-{n}", job).expect(201)
        extra, *_ = node.wait_until(lambda: set(node.running("infra.node.dispatcher")) - {first})
        assert node.stop() == 0
    assert alive([first, extra]) == []


def test_ctrl_c_lets_an_attempt_end_and_history_show_it(cluster, receiver, tenant):
    node, answer = cluster.start(), threading.Event()
    receiver.answer(Answer(after=answer))
    job = {"schedule": {"delay_seconds": 0}, "target": {"type": "http", "url": receiver.url}}
    node.api.of(tenant).put("/jobs/slow", job).expect(201)
    receiver.wait_for(1)
    processes, web = node.processes(), node.running("infra.web.server")

    node.send(signal.SIGINT)
    node.wait_until(lambda: not alive(web))
    answer.set()
    assert node.process.wait(120) == 0
    assert alive(processes) == []

    (run,) = cluster.start("queries").api.of(tenant).get("/runs").expect(200)["items"]
    assert (run["status"], run["attempt_count"]) == ("succeeded", 1)
