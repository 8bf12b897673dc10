"""Starts a node's processes, keeps them running, and ends them in order.

It imports none of their modules, and so none of their libraries, to keep its own memory small.
"""

import logging
import os
import pickle
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from domain.times import SECOND
from infra.lifetime import python_module, spawn
from infra.node import metric_files
from infra.node.sizing import EXTRA_VARIABLE, FOLDER_VARIABLE, Board
from infra.settings import Settings, SettingsError

# A terminal sends these to the whole process group, and gunicorn would not drain on either.
_SUPERVISORS_SIGNALS = (signal.SIGINT, signal.SIGHUP)
# Added to the default drain, this stays within the 30 s that Kubernetes gives a pod to stop.
_SECONDS_TO_CLOSE = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_MAX_EXTRA_DISPATCHERS = 6

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Program:
    """What one of the supervisor's children runs."""

    # The module has a function `main(settings)`.
    module: str
    # A background process yields the CPU to the others, and is stopped after them.
    background: bool = False


_DISPATCHER = Program("infra.node.dispatcher")


def programs(settings: Settings) -> list[Program]:
    """Returns one program for each process that the node's roles need."""
    wanted = [Program("infra.web.server")]
    if "scheduler" in settings.roles:
        wanted += [_DISPATCHER] * settings.processes
        wanted += [Program("infra.node.duties")]
    if settings.roles & {"relay", "projector"}:
        wanted += [Program("infra.node.read_side", background=True)]
    return wanted


class Supervisor:
    """Owns a node's child processes, including the extra dispatchers that come and go."""

    def __init__(self, settings: Settings, folder: str) -> None:
        """`folder` is for the files that the children share: metrics, and the sizing board."""
        self._drain = settings.drain / SECOND
        self._board = Board(folder)
        shared = {"PROMETHEUS_MULTIPROC_DIR": folder, FOLDER_VARIABLE: folder}
        self._children = [_Child(each, settings, shared) for each in programs(settings)]
        extra = {**shared, EXTRA_VARIABLE: "1"}
        self._extras = [_Child(_DISPATCHER, settings, extra) for _ in range(_MAX_EXTRA_DISPATCHERS)]

    def tend(self) -> None:
        """Starts the children that should run and do not. Call it several times a second."""
        for child in self._children:
            child.reap()
            child.start_when_due()
        for extra in self._extras:
            extra.reap()
        unused = next((extra for extra in self._extras if extra.pid is None), None)
        if unused and self._is_short_of_sockets() and unused.start_when_due():
            _log.info("Every dispatcher is short of sockets; started an extra one")

    def stop(self) -> None:
        """Asks the children to drain, and kills those that have not ended in time."""
        deadline = time.monotonic() + self._drain + _SECONDS_TO_CLOSE
        children = self._children + self._extras
        try:
            # The relay goes last, to pass on the outcomes of the attempts that were drained.
            for background in (False, True):
                group = [each for each in children if each.program.background == background]
                for child in group:
                    child.signal(signal.SIGTERM)
                for child in group:
                    child.wait(deadline - time.monotonic())
        finally:
            for child in children:
                child.signal(signal.SIGKILL)
                child.wait(_SECONDS_TO_CLOSE)

    def _is_short_of_sockets(self) -> bool:
        """Returns whether every dispatcher is short of sockets or is retiring.

        A dispatcher that is still starting has posted nothing, so extra ones start one at a time.
        """
        short = self._board.pids("short")
        if not short:
            return False
        dispatchers = {each.pid for each in self._children if each.program == _DISPATCHER}
        dispatchers |= {extra.pid for extra in self._extras if extra.pid}
        return dispatchers <= short | self._board.pids("retiring")


@contextmanager
def running_node(settings: Settings) -> Iterator[Supervisor]:
    """Starts a node's processes, and stops them on exit. The caller must keep calling `tend`."""
    with tempfile.TemporaryDirectory(prefix="tickwell-metrics-") as folder:
        supervisor = Supervisor(settings, folder)
        try:
            supervisor.tend()
            yield supervisor
        finally:
            _log.info("Stopping: attempts in flight have %g s to end", settings.drain / SECOND)
            supervisor.stop()


class _Child:
    """One place for a child process, which is empty between its end and its restart."""

    def __init__(self, program: Program, settings: Settings, variables: dict[str, str]) -> None:
        self.program = program
        self._settings = settings
        self._environment = {**os.environ, **variables}
        self._folder = variables[FOLDER_VARIABLE]
        self._is_extra = EXTRA_VARIABLE in variables
        self._former_pid: int | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = time.monotonic()
        self._pause = _FIRST_PAUSE

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start_when_due(self) -> bool:
        """Starts the process if none runs and its restart delay is over. Returns whether it did."""
        is_due = self._process is None and time.monotonic() >= self._start_at
        if is_due:
            self._start()
        return is_due

    def reap(self) -> None:
        """Notices that the process has ended, and plans its restart unless it has retired."""
        if self._process is None or (code := self._process.poll()) is None:
            return
        self._former_pid, self._process = self._process.pid, None
        Board(self._folder).post(self._former_pid, None)
        if code == os.EX_CONFIG:
            raise SettingsError(f"{self.program.module} cannot work with these settings")
        if code != 0 or not self._is_extra:
            self._plan_restart(code)

    def signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def wait(self, seconds: float) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)

    def _start(self) -> None:
        self._start_at = time.monotonic()
        niceness = "10" if self.program.background else "0"
        self._process = spawn(
            python_module("infra.node.child", self.program.module, niceness),
            blocked=_SUPERVISORS_SIGNALS,
            stdin=subprocess.PIPE,
            env=self._environment,
        )
        if self._is_extra and self._former_pid:
            # The child opens no metric file before it has read its settings.
            metric_files.pass_on(self._folder, self._former_pid, self._process.pid)
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pickle.dump(self._settings, pipe)

    def _plan_restart(self, code: int) -> None:
        """Sets the restart delay, which doubles while the process keeps dying early."""
        now = time.monotonic()
        lived_long = now - self._start_at > _LONGEST_PAUSE
        self._pause = _FIRST_PAUSE if lived_long else min(self._pause * 2, _LONGEST_PAUSE)
        self._start_at = now + self._pause
        how = f"signal {-code}" if code < 0 else f"status {code}"
        then = "if it is needed, " if self._is_extra else ""
        _log.error(
            "%s ended with %s; %sstarting it again in %g s",
            self.program.module,
            how,
            then,
            self._pause,
        )
