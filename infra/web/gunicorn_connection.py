"""Changes to how gunicorn handles one HTTP connection, for which it has no public hooks.

gunicorn limits neither the number of connections nor the wait for their first headers, reports its
own errors as plain text, and does work for each request that Tickwell does not need.

This is the only module that uses gunicorn's private names: every attribute or method here whose
name begins with an underscore is one. pyproject.toml allows only one minor version of gunicorn,
and a test fails if any of these names disappears.
"""

import asyncio
import re
from collections.abc import Awaitable
from http import HTTPStatus
from itertools import takewhile
from typing import Any

import msgspec
from gunicorn.asgi.parser import PythonProtocol
from gunicorn.asgi.protocol import ASGIProtocol

from commands.requests import Internal
from domain.errors import RequestError, TooLarge
from infra.web.protocol.problems import MEDIA_TYPE, Unreadable, problem
from infra.web.protocol.route import HUNG_UP

_WELL_FORMED_HEADERS = re.compile(rb"(?:[-\w]++:[\t -~]*+\r\n)++\r\n")


class OpenConnections:
    """A worker's open connections. At the limit, a new one replaces the longest idle one."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.all: set[Connection] = set()
        # When each connection began to wait for a request, in order from the earliest.
        self.idle_since: dict[Connection, float] = {}

    def add(self, connection: "Connection") -> bool:
        """Returns False if the limit is exceeded and every other connection has a request open."""
        self.all.add(connection)
        if len(self.all) <= self.limit:
            return True
        longest_idle = next((each for each in self.idle_since if each.is_idle()), None)
        if longest_idle:
            del self.idle_since[longest_idle]
            longest_idle.close_if_idle()
        return longest_idle is not None

    def close_idle(self) -> None:
        for connection in list(self.all):
            connection.close_if_idle()

    def close_idle_since(self, cutoff: float) -> None:
        """Closes the connections that have been idle since before `cutoff`, an event loop time."""
        idle_since = self.idle_since
        for connection in list(takewhile(lambda each: idle_since[each] < cutoff, idle_since)):
            connection.close_if_idle()


class FastHeaderParser(PythonProtocol):  # type: ignore[misc]
    """gunicorn's HTTP parser, which checks headers byte by byte, with a fast path for them."""

    __slots__ = ()

    def _parse_headers(self) -> bool:
        """Parses well-formed headers in one step, and leaves any others to gunicorn."""
        buffer = self._buffer
        if match := _WELL_FORMED_HEADERS.match(buffer, 0, self._limit_request_field_size):
            lines = bytes(match[0]).splitlines()[:-1]
            if self._header_count + len(lines) <= self._limit_request_fields:
                for line in lines:
                    name, _, value = line.partition(b":")
                    self._headers_list.append((name.lower(), value.strip()))
                del buffer[: match.end()]
                self._header_count += len(lines)
                self._scan_from = 0  # type: ignore[misc]
                self._finalize_headers()
                return True
        return bool(super()._parse_headers())


class Connection(ASGIProtocol):  # type: ignore[misc]
    """One client's HTTP connection, counted among the worker's `OpenConnections`."""

    def __init__(self, worker: Any, open_connections: OpenConnections) -> None:
        super().__init__(worker)
        self.open_connections = open_connections
        self.hung_up: asyncio.Future[None] = worker.loop.create_future()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.open_connections.add(self):
            self._arm_keepalive_timer()
        else:
            transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self.open_connections.all.discard(self)
        # gunicorn cancels the handler only after 3 seconds. In that time a lease request would
        # take runs that nobody receives, so the handler is told at once.
        self.hung_up.set_result(None)
        super().connection_lost(error)

    def is_idle(self) -> bool:
        return self._awaiting_request and not self._request_ready.is_set()

    def close_if_idle(self) -> None:
        if self.is_idle():
            self.transport.close()

    def _setup_callback_parser(self) -> None:
        super()._setup_callback_parser()
        self._callback_parser.__class__ = FastHeaderParser

    def _http1_buffered(self) -> int:
        """Returns the number of bytes that have arrived and that no handler has read.

        gunicorn's own method leaves out pipelined requests when the parser is a subclass.
        """
        receiver, parser = self._body_receiver, self._callback_parser
        pipelined = len(parser._buffer) if parser.is_complete else 0
        return pipelined + (receiver.buffered if receiver else 0)

    def _serve_http_request(self, request: Any, sockname: Any, peername: Any) -> Awaitable[bool]:
        """Serves the request without a task of its own, as no handler outlives its response."""
        return self._handle_http_request(request, sockname, peername)  # type: ignore[no-any-return]

    def _arm_keepalive_timer(self) -> None:
        """Notes when the connection became idle, which is cheaper than a timer for each request."""
        self.open_connections.idle_since[self] = self.worker.loop.time()

    def _cancel_keepalive_timer(self) -> None:
        self.open_connections.idle_since.pop(self, None)

    def _build_http_scope(self, request: Any, sockname: Any, peername: Any) -> dict[str, Any]:
        scope: dict[str, Any] = super()._build_http_scope(request, sockname, peername)
        scope[HUNG_UP] = self.hung_up
        return scope

    def _send_error_response(self, status: int, message: str, extra_headers: Any = ()) -> None:
        """Sends gunicorn's own errors as problems, so that clients need to read only one format."""
        cfg = self.cfg
        error: RequestError = Unreadable(f"this is not a request that can be read: {message}")
        if status in (414, 431):
            error = TooLarge(
                "",
                f"{message}; the limits are {cfg.limit_request_line:,} bytes for the URL, and"
                f" {cfg.limit_request_fields} headers of {cfg.limit_request_field_size:,} bytes",
            )
        elif status == 500:
            error = Internal(message)
        body = msgspec.json.encode(problem(error) | {"status": status})
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {MEDIA_TYPE}\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        if not self.transport.is_closing():
            self.transport.write(head.encode() + body)
