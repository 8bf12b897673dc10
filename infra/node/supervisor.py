"""Starts a node's processes, keeps them running, and ends them in order.

It imports none of them, and so none of their libraries: its memory is pure overhead.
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
from infra.settings import Settings, SettingsError

# A terminal sends these to the whole process group, and gunicorn would not drain on either.
_SUPERVISORS_SIGNALS = (signal.SIGINT, signal.SIGHUP)
# With the default drain, within the 30 s that Kubernetes gives a pod.
_SECONDS_TO_CLOSE = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Program:
    module: str  # has `main(settings)`
    background: bool = False  # yields the CPU to the others, and is stopped after them


def programs(settings: Settings) -> list[Program]:
    wanted = [Program("infra.web.server")]
    if "scheduler" in settings.roles:
        wanted += [Program("infra.node.dispatcher")] * settings.processes
        wanted += [Program("infra.node.duties")]
    if settings.roles & {"relay", "projector"}:
        wanted += [Program("infra.node.read_side", background=True)]
    return wanted


class Supervisor:
    def __init__(self, settings: Settings, metrics_folder: str) -> None:
        self._drain = settings.drain / SECOND
        self._children = [_Child(each, settings, metrics_folder) for each in programs(settings)]

    def tend(self) -> None:
        """Start what is not running. Call it several times a second."""
        for child in self._children:
            child.tend()

    def stop(self) -> None:
        deadline = time.monotonic() + self._drain + _SECONDS_TO_CLOSE
        try:
            # The relay goes last, to pass on the outcomes of the attempts that were drained.
            for background in (False, True):
                turn = [each for each in self._children if each.program.background == background]
                for child in turn:
                    child.signal(signal.SIGTERM)
                for child in turn:
                    child.wait(deadline - time.monotonic())
        finally:
            for child in self._children:
                child.signal(signal.SIGKILL)
                child.wait(_SECONDS_TO_CLOSE)


@contextmanager
def running_node(settings: Settings) -> Iterator[Supervisor]:
    with tempfile.TemporaryDirectory(prefix="tickwell-metrics-") as metrics_folder:
        supervisor = Supervisor(settings, metrics_folder)
        try:
            supervisor.tend()
            yield supervisor
        finally:
            _log.info("Stopping: attempts in flight have %g s to end", settings.drain / SECOND)
            supervisor.stop()


class _Child:
    def __init__(self, program: Program, settings: Settings, metrics_folder: str) -> None:
        self.program = program
        self._settings = settings
        self._environment = {**os.environ, "PROMETHEUS_MULTIPROC_DIR": metrics_folder}
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = time.monotonic()
        self._pause = _FIRST_PAUSE

    def tend(self) -> None:
        if self._process is None:
            if time.monotonic() >= self._start_at:
                self._start()
        elif (code := self._process.poll()) is not None:
            self._process = None
            if code == os.EX_CONFIG:
                raise SettingsError(f"{self.program.module} cannot work with these settings")
            self._plan_restart(code)

    def signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def wait(self, seconds: float) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)

    def _start(self) -> None:
        niceness = "10" if self.program.background else "0"
        self._process = spawn(
            python_module("infra.node.child", self.program.module, niceness),
            blocked=_SUPERVISORS_SIGNALS,
            stdin=subprocess.PIPE,
            env=self._environment,
        )
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pickle.dump(self._settings, pipe)

    def _plan_restart(self, code: int) -> None:
        """At once after a long life; ever more slowly while it keeps dying."""
        now = time.monotonic()
        lived_long = now - self._start_at > _LONGEST_PAUSE
        self._pause = _FIRST_PAUSE if lived_long else min(self._pause * 2, _LONGEST_PAUSE)
        self._start_at = now + self._pause
        how = f"signal {-code}" if code < 0 else f"status {code}"
        _log.error(
            "%s ended with %s; starting it again in %g s", self.program.module, how, self._pause
        )
