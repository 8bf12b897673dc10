"""A keep-alive HTTP/1.1 connection, written directly on asyncio's transport.

Sending requests is most of a herd's work, and a general client takes several times the CPU for
each. `benchmarks/libraries/http_client.py` compares them.
"""

import asyncio
import select
import socket
from collections.abc import Callable
from typing import cast

from infra.keepalive import KEEPALIVE_OPTIONS
from infra.targets.http.response import ResponseReader


class Connection(asyncio.Protocol):
    """A connection that carries one request at a time, and reads each response."""

    __slots__ = (
        "_busy",
        "_file",
        "_on_close",
        "_on_response",
        "_transport",
        "requests",
        "response",
    )

    def __init__(
        self, on_response: Callable[["Connection"], None], on_close: Callable[["Connection"], None]
    ) -> None:
        """`on_response` is called when a request is over, even if the connection broke first.

        `on_close` is called when the connection is lost while it carries no request.
        """
        self._on_response = on_response
        self._on_close = on_close
        self._busy = False
        self.response = ResponseReader()
        # How many requests have been written to this connection.
        self.requests = 0

    def write(self, request: bytes) -> None:
        self._busy = True
        self.requests += 1
        self.response.expect(head_only=request.startswith(b"HEAD "))
        self._transport.write(request)

    def close(self) -> None:
        self._busy = False
        self._transport.abort()

    def close_for_writing(self) -> None:
        """Half closes the connection, so that the server reads the end of its input."""
        if self.is_open():
            self._transport.write_eof()

    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def is_reusable(self) -> bool:
        """Whether the last response allows keep-alive, and its request was sent in full."""
        # A target may respond before it has read the whole request.
        return self.response.reusable and not self._transport.get_write_buffer_size()

    def is_quiet(self) -> bool:
        """Whether the server has neither closed the connection nor sent anything on it.

        It asks the kernel, which may know of a close that the event loop has not yet seen.
        """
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
        elif self.response.feed(data):
            self._busy = False
            self._on_response(self)

    def eof_received(self) -> None:
        self._hung_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._hung_up()

    def _hung_up(self) -> None:
        if self._busy:
            self._busy = False
            self._on_response(self)
        else:
            self._on_close(self)
