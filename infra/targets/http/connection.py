"""A kept HTTP/1.1 connection, which carries one request at a time.

A general client costs several times as much for each request, and most of a herd's time is this.
"""

import asyncio
import select
import socket
from collections.abc import Callable
from typing import cast

from infra.keepalive import KEEPALIVE_OPTIONS
from infra.targets.http.response import ResponseReader


class Connection(asyncio.Protocol):
    __slots__ = ("_busy", "_file", "_on_answer", "_on_close", "_transport", "answer", "requests")

    def __init__(
        self, on_answer: Callable[["Connection"], None], on_close: Callable[["Connection"], None]
    ) -> None:
        """`on_answer`: a request is over, answered or not. `on_close`: lost while it was idle."""
        self._on_answer = on_answer
        self._on_close = on_close
        self._busy = False
        self.answer = ResponseReader()
        self.requests = 0

    def write(self, request: bytes) -> None:
        self._busy = True
        self.requests += 1
        self.answer.expect(head_only=request.startswith(b"HEAD "))
        self._transport.write(request)

    def close(self) -> None:
        self._busy = False
        self._transport.abort()

    def close_for_writing(self) -> None:
        if self.is_open():
            self._transport.write_eof()

    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def is_reusable(self) -> bool:
        # A target may answer before it has read the whole request.
        return self.answer.reusable and not self._transport.get_write_buffer_size()

    def is_quiet(self) -> bool:
        """Ask the kernel whether the server has hung up, which the loop may not have seen yet."""
        if not self.is_open():
            return False
        poll = select.poll()
        poll.register(self._file, select.POLLIN)
        return not poll.poll(0)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        wrapper = transport.get_extra_info("socket")
        self._file: int = wrapper.fileno()
        # uvloop's wrapper would duplicate the file for each option.
        borrowed = socket.socket(wrapper.family, socket.SOCK_STREAM, 0, self._file)
        try:
            for option in KEEPALIVE_OPTIONS:
                borrowed.setsockopt(*option)
        except OSError:
            pass  # The server has reset the connection already, which the loop will report.
        finally:
            borrowed.detach()

    def data_received(self, data: bytes) -> None:
        if not self._busy:
            self._hung_up()
        elif self.answer.feed(data):
            self._busy = False
            self._on_answer(self)

    def eof_received(self) -> None:
        self._hung_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._hung_up()

    def _hung_up(self) -> None:
        if self._busy:
            self._busy = False
            self._on_answer(self)
        else:
            self._on_close(self)
