"""When a supervisor adds a dispatcher, and when an extra one retires."""

import asyncio
import os
import signal
import sys
from types import SimpleNamespace

import pytest

from infra.node import sizing, supervisor
from infra.node.sizing import Board, follow_demand
from infra.settings import Settings
from tests.infra.targets.rig import until


class Dispatcher:
    """A dispatcher as `follow_demand` sees it. `load` is the share of its sockets in use."""

    def __init__(self, load):
        self.load, self.attempts, self.is_claiming, self.has_stopped = load, 1, True, False
        self.task = asyncio.create_task(
            follow_demand(
                self,
                lambda: setattr(self, "is_claiming", False),
                lambda: self.attempts > 0,
                lambda: setattr(self, "has_stopped", True),
            )
        )

    def has_sockets_to_spare(self, share=7 / 8):
        return self.load < share


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv(sizing.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(sizing, "_CHECK_SECONDS", 0.001)
    monkeypatch.setattr(sizing, "_RETIRE_SECONDS", 0.05)
    return Board(str(tmp_path))


def test_a_regular_dispatcher_posts_its_shortage_and_never_retires(board):
    async def scenario():
        dispatcher = Dispatcher(load=1)
        await until(lambda: board.pids("short") == {os.getpid()})
        dispatcher.load = 0
        await until(lambda: not board.pids("short"))
        await asyncio.sleep(0.2)
        assert dispatcher.is_claiming

    asyncio.run(scenario())


def test_an_extra_dispatcher_retires_when_needless_and_after_its_last_attempt(board, monkeypatch):
    monkeypatch.setenv(sizing.EXTRA_VARIABLE, "1")

    async def scenario():
        extra = Dispatcher(load=0.5)
        await asyncio.sleep(0.2)
        board.post(1, "short")
        extra.load = 0
        await asyncio.sleep(0.2)
        assert extra.is_claiming
        board.post(1, None)
        await until(lambda: not extra.is_claiming)
        await asyncio.sleep(0.1)
        assert (extra.has_stopped, board.pids("retiring")) == (False, {os.getpid()})
        extra.attempts = 0
        await extra.task
        assert extra.has_stopped

    asyncio.run(scenario())


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A supervisor of two dispatchers, whose children only wait for SIGTERM."""
    script = "import os, signal; signal.signal(15, lambda *_: os._exit(0)); signal.pause()"
    started, spawn = [], supervisor.spawn

    def spawn_idler(command, **options):
        process = spawn([sys.executable, "-S", "-c", script], **options)
        if "infra.node.dispatcher" in command:
            started.append(process)
        return process

    monkeypatch.setattr(supervisor, "spawn", spawn_idler)
    settings = Settings(roles=frozenset({"scheduler"}), processes=2)
    running = supervisor.Supervisor(settings, str(tmp_path))
    running.tend()
    yield SimpleNamespace(tend=running.tend, started=started, board=Board(str(tmp_path)))
    running.stop()


def test_extra_dispatchers_come_one_at_a_time_while_all_are_short_up_to_a_bound(node):
    counts = []
    for n in range(8):
        node.board.post(node.started[n].pid, "retiring" if n == 2 else "short")
        node.tend()
        node.tend()
        counts.append(len(node.started))
    assert counts == [2, 3, 4, 5, 6, 7, 8, 8]


def test_an_extra_dispatcher_is_replaced_only_when_needed(node, tmp_path, wait_until):
    for process in node.started:
        node.board.post(process.pid, "short")
    node.tend()
    first, second, extra = node.started
    (tmp_path / f"counter_{extra.pid}.db").write_text("counts")
    node.board.post(extra.pid, "short")
    node.board.post(first.pid, None)
    extra.send_signal(signal.SIGTERM)
    extra.wait()
    node.tend()
    assert (len(node.started), node.board.pids("short")) == (3, {second.pid})

    node.board.post(first.pid, "short")
    wait_until(lambda: node.tend() or len(node.started) == 4)
    assert [file.name for file in tmp_path.glob("*.db")] == [f"counter_{node.started[3].pid}.db"]
