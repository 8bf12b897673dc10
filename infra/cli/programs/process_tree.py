"""A program and the processes that it started."""

import os
import signal
from contextlib import suppress

import psutil


class ProcessTree:
    """The processes in a program's session, and their descendants in other sessions.

    The process group would not do, since `timeout`, `sudo` and shells make groups of their own.
    """

    def __init__(self, session: int) -> None:
        self._session = session
        self._members: set[psutil.Process] = set()

    def terminate(self) -> None:
        # A stopped process acts on SIGTERM only once it is continued.
        self._send(signal.SIGTERM, signal.SIGCONT)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def is_alive(self) -> bool:
        self._find_members()
        return bool(self._members)

    def _send(self, *numbers: signal.Signals) -> None:
        # First, because a child in another session can be found only while its parent lives.
        self._find_members()
        for number in numbers:
            # One call for the group, so that no fork in it escapes.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._session, number)
            for member in self._members:
                with suppress(OSError, psutil.Error):
                    if os.getpgid(member.pid) != self._session:
                        member.send_signal(number)

    def _find_members(self) -> None:
        found = {member for member in self._members if member.is_running()}
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self._session:
                    found.add(psutil.Process(pid))
        for parent in list(found):
            with suppress(psutil.Error):
                if parent.parent() not in found:
                    found.update(parent.children(recursive=True))
        self._members = set(filter(_can_be_stopped, found))


def _can_be_stopped(process: psutil.Process) -> bool:
    """A zombie has ended, and a process of another user may be out of reach."""
    try:
        os.kill(process.pid, 0)
        return process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
