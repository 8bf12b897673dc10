"""The pipe that takes a program's standard output and standard error."""

import os
import subprocess
import threading
from contextlib import suppress
from selectors import EVENT_READ, PollSelector
from typing import Self

# Bytes. More than a report holds, so that the client makes the cut and marks it.
_KEPT = 8192


class Output:
    def __init__(self) -> None:
        self._reader, writer = os.pipe()
        self.writer = os.fdopen(writer, "wb")
        self.is_open = True
        self._tail = b""
        self._selector = PollSelector()
        self._selector.register(self._reader, EVENT_READ)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()
        self.read(0)
        if self.is_open:
            self._discard_the_rest()
        os.close(self._reader)

    @property
    def text(self) -> str:
        return self._tail.decode(errors="replace")

    def read(self, timeout: float) -> None:
        if self.is_open and self._selector.select(timeout):
            # Room for all that a pipe holds, so that one read after the program's end is enough.
            chunk = os.read(self._reader, 1 << 20)
            self.is_open = bool(chunk)
            self._tail = (self._tail + chunk[-_KEPT:])[-_KEPT:]

    def _discard_the_rest(self) -> None:
        """A background process dies if it writes to a pipe that nobody reads.

        The reader is a process, since the background one may outlive the worker.
        """
        with suppress(OSError):
            reader = subprocess.Popen(
                ["cat"],
                env={"PATH": os.defpath},
                stdin=self._reader,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            threading.Thread(target=reader.wait, name="tickwell-discard", daemon=True).start()
