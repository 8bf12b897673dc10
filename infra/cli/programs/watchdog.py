"""A process that ends a worker's programs when the worker has died or is frozen.

The worker writes lines to its input: `KEY SESSION KILL_AT` for a program that is running, with a
time by the machine's monotonic clock, and `KEY` for one that has ended. However the worker ends,
that input closes.
"""

import os
import select
import signal
import subprocess
import threading
import time
from contextlib import suppress

from infra.cli.programs.process_tree import ProcessTree
from infra.lifetime import python_module

KILL_AFTER_SECONDS = 3
TICK_SECONDS = 0.1


class Watchdog:
    """The worker's end. It starts the process when first needed, and again if that has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: tuple[int, int] | None = None

    def start(self) -> None:
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            # The reading end stays open here too, so that a write never meets a closed pipe.
            self._pipe = self._pipe or os.pipe()
            os.set_blocking(self._pipe[1], False)
            self._process = subprocess.Popen(
                python_module(__name__),
                stdin=self._pipe[0],
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def watch(self, key: str, session: int, kill_at: float) -> None:
        """Takes no lock, so that a program can call it between its fork and its exec."""
        self._write(f"{key} {session} {kill_at}\n")

    def forget(self, key: str) -> None:
        self._write(f"{key}\n")

    def _write(self, line: str) -> None:
        assert self._pipe
        with suppress(BlockingIOError):
            os.write(self._pipe[1], line.encode())


def _main() -> None:
    # A service manager signals all of the worker's processes, and this one must end last.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    programs: dict[bytes, tuple[ProcessTree, float]] = {}
    _follow_worker(programs)
    last_kill_at = time.monotonic() + KILL_AFTER_SECONDS
    for key, (tree, kill_at) in programs.items():
        tree.terminate()
        programs[key] = tree, min(kill_at, last_kill_at)
    while programs := {key: each for key, each in programs.items() if each[0].is_alive()}:
        _kill_overdue(programs)
        time.sleep(TICK_SECONDS)


def _follow_worker(programs: dict[bytes, tuple[ProcessTree, float]]) -> None:
    """Keeps `programs` up to date until the worker has ended."""
    unfinished = b""
    while True:
        if select.select([0], [], [], TICK_SECONDS if programs else None)[0]:
            # Room for all that a pipe holds, so that no kill goes by an outdated time.
            if not (chunk := os.read(0, 1 << 20)):
                return
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for key, *rest in map(bytes.split, lines):
                if rest:
                    programs[key] = ProcessTree(int(rest[0])), float(rest[1])
                else:
                    programs.pop(key, None)
        _kill_overdue(programs)


def _kill_overdue(programs: dict[bytes, tuple[ProcessTree, float]]) -> None:
    for key, (tree, kill_at) in list(programs.items()):
        if time.monotonic() >= kill_at:
            tree.kill()
            if not tree.is_alive():
                del programs[key]


if __name__ == "__main__":
    _main()
