"""What the local servers share: a folder, ports that stay, and a process to start and end."""

import json
import os
import secrets
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from infra.lifetime import spawn
from infra.local.errors import LocalError
from infra.local.files import lock_within, write_private
from infra.local.ports import free_port, reserve

_START_SECONDS = 300  # recovery after a crash replays the whole log
_STOP_SECONDS = 30

Command = Sequence[str | Path]


class Server(ABC):
    port: int
    name: ClassVar[str]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    orphan_signal: ClassVar[signal.Signals] = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._state_file = self.folder / "state.json"
        self._state: dict[str, Any] = {}
        if self._state_file.exists():
            self._state = json.loads(self._state_file.read_text())
        # The server inherits this descriptor, so its lock outlasts the last of its processes.
        self._descriptor = -1
        self._await_predecessor()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> Self:
        return self.launch().wait()

    def launch(self) -> Self:
        """Start without waiting, as brokers must that answer only once they have a quorum."""
        if self.running:
            return self
        self._descriptor = self._lock()
        try:
            if self.log.exists():
                self.log.replace(self.log.with_suffix(".log.old"))
            self._process = self._spawn(self._prepare())
        finally:
            os.close(self._descriptor)
        return self

    def wait(self) -> Self:
        """Return once the server answers."""
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not (self.running and self._answers()):
                if not self.running or time.monotonic() > deadline:
                    raise self.failure("did not start")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if self._process and self.running:
            self.thaw()
            self._process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """A crash: SIGKILL for each of the server's processes."""
        self._signal_all(signal.SIGKILL)
        if self._process:
            self._process.wait()

    def freeze(self) -> None:
        self._signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_all(signal.SIGCONT)

    def processes(self) -> list[psutil.Process]:
        if not (self._process and self.running):
            return []
        first = psutil.Process(self._process.pid)
        return [first, *first.children(recursive=True)]

    def failure(self, what: str) -> LocalError:
        lines = self.log.read_text(errors="replace").strip().splitlines() or ["no output"]
        return LocalError(f"{self.name} {what} ({lines[-1].strip()[:200]}): see {self.log}")

    @abstractmethod
    def _prepare(self) -> Command:
        """Write the configuration, make the data if there is none, and give the command."""

    @abstractmethod
    def _answers(self) -> bool: ...

    def _process_options(self) -> dict[str, Any]:
        return {"cwd": self.folder}

    def _run(self, command: Command) -> None:
        """Run one of the server's tools to its end."""
        self._process = self._spawn(command)
        try:
            if self._process.wait():
                raise self.failure("could not set up its data")
        finally:
            self.kill()

    def _port(self, key: str) -> int:
        """The port of last time, unless something else has taken it since."""
        if key in self._state and not reserve(self._state[key]):
            del self._state[key]
        return int(self._remember(key, free_port))

    def _password(self, key: str) -> str:
        return str(self._remember(key, lambda: secrets.token_hex(16)))

    def _remember(self, key: str, make: Callable[[], object]) -> Any:
        if key not in self._state:
            self._state[key] = make()
            write_private(self._state_file, json.dumps(self._state))
        return self._state[key]

    def _spawn(self, command: Command) -> "subprocess.Popen[bytes]":
        with self.log.open("ab") as log:
            return spawn(
                command,
                self.orphan_signal,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[self._descriptor],
                # Ctrl-C must not reach a server before the node has drained into it.
                start_new_session=True,
                **self._process_options(),
            )

    def _await_predecessor(self) -> None:
        """A server whose parent was just killed holds its ports for a moment more."""
        os.close(self._lock())

    def _lock(self) -> int:
        descriptor = os.open(self.folder, os.O_RDONLY)
        if not lock_within(descriptor, _STOP_SECONDS):
            os.close(descriptor)
            raise LocalError(f"an earlier {self.name} still runs in {self.folder}: stop it")
        return descriptor

    def _signal_all(self, number: signal.Signals) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
