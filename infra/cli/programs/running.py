"""Starting a program, and seeing it to its end."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

from infra.cli.programs.output import Output
from infra.cli.programs.process_tree import ProcessTree
from infra.cli.programs.watchdog import KILL_AFTER_SECONDS, TICK_SECONDS, Watchdog
from tickwell_client import LeasedRun, RunCancelled, RunFailed

_watchdog = Watchdog()


def run_program(command: Sequence[str], run: LeasedRun, stdin: bytes, **how: Any) -> str:
    """Gives the end of its output, or raises as a handler does. `how` is for `Popen`."""
    program = _Program(run)
    with Output() as output:
        try:
            process = program.start(command, stdin, output, how)
            is_stopped = program.follow(process, output)
        finally:
            program.close()
        output.read(0)
        text = output.text
    if is_stopped:
        raise RunCancelled(output=text)
    if code := process.returncode:
        ending = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
        raise RunFailed(ending, output=text)
    return text


class _Program:
    def __init__(self, run: LeasedRun) -> None:
        self._run = run
        self._key = uuid4().hex
        _watchdog.start()

    def start(
        self, command: Sequence[str], stdin: bytes, output: Output, how: dict[str, Any]
    ) -> "subprocess.Popen[bytes]":
        try:
            # A file, so that a program may read its input late, or never.
            with TemporaryFile() as input_file, output.writer:
                input_file.write(stdin)
                input_file.seek(0)
                if "user" in how:
                    # Opening /dev/stdin or /dev/stderr checks the owner of what is behind it.
                    for file in (input_file, output.writer):
                        with suppress(OSError):
                            os.fchown(file.fileno(), how["user"], how["group"])
                return subprocess.Popen(
                    command,
                    stdin=input_file,
                    stdout=output.writer,
                    stderr=subprocess.STDOUT,
                    # Ctrl-C is for the worker, which then drains.
                    start_new_session=True,
                    # In the child, so that it is watched even if the worker dies at this moment.
                    preexec_fn=lambda: self._tell_watchdog(os.getpid()),
                    **how,
                )
        except (OSError, ValueError) as error:
            raise RunFailed(f"cannot start {Path(command[0]).name}: {error}") from None

    def follow(self, process: "subprocess.Popen[bytes]", output: Output) -> bool:
        """Waits for the program's end. True if it had to be stopped.

        Its own end counts, not that of its output, which a background process may keep open.
        """
        while process.poll() is None:
            if self._run.cancelled.is_set():
                self._stop(process, output)
                return True
            self._tick(process, output)
        if process.returncode == -signal.SIGKILL and self._run.seconds_left() <= 0:
            # The watchdog was first, and may not have got to the rest.
            self._stop(process, output)
        return False

    def close(self) -> None:
        _watchdog.forget(self._key)

    def _stop(self, process: "subprocess.Popen[bytes]", output: Output) -> None:
        tree = ProcessTree(process.pid)
        tree.terminate()
        kill_at = time.monotonic() + KILL_AFTER_SECONDS
        while process.poll() is None or tree.is_alive():
            left = min(kill_at - time.monotonic(), self._run.seconds_left())
            if left <= 0:
                tree.kill()
            self._tick(process, output, min(left, TICK_SECONDS) if left > 0 else TICK_SECONDS)

    def _tick(
        self, process: "subprocess.Popen[bytes]", output: Output, seconds: float = TICK_SECONDS
    ) -> None:
        """Reads output for so long, or until the program ends."""
        _watchdog.start()
        self._tell_watchdog(process.pid)
        until = time.monotonic() + seconds
        while output.is_open and (left := until - time.monotonic()) > 0:
            output.read(left)
        left = max(until - time.monotonic(), 0)
        if process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(left)
        else:
            time.sleep(left)

    def _tell_watchdog(self, session: int) -> None:
        _watchdog.watch(self._key, session, time.monotonic() + self._run.seconds_left())
