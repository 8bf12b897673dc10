"""Ties a child process's life to its parent's, so that `kill -9` leaves nothing behind."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)
# Linux signals a child when the *thread* that made it ends, so one lasting thread makes them all.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def spawn(
    command: Sequence[str | os.PathLike[str]],
    orphan_signal: signal.Signals = signal.SIGKILL,
    blocked: Sequence[signal.Signals] = (),
    **options: Any,
) -> "subprocess.Popen[bytes]":
    """`Popen`, for a child that gets `orphan_signal` when this process ends (on Linux).

    The child never receives the `blocked` signals, whatever handlers it installs.
    """
    parent = os.getpid()

    def prepare() -> None:
        die_with(parent, orphan_signal)
        signal.pthread_sigmask(signal.SIG_BLOCK, blocked)

    def start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, preexec_fn=prepare, **options)

    return _spawner.submit(start).result()


def python_module(name: str, *arguments: str) -> list[str]:
    """-P, so that a `domain` or `infra` in the user's current folder is not taken for ours."""
    return [sys.executable, "-P", "-m", name, *arguments]


def die_with(parent: int, orphan_signal: signal.Signals = signal.SIGKILL) -> None:
    """Called in a child just after its fork."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, int(orphan_signal))
    if os.getppid() != parent:
        os._exit(1)
