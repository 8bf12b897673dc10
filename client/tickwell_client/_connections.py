"""Connections to one node.

These are `http.client`'s, because a worker that stops must get at the socket of its long poll.
"""

import os
import socket
import ssl
import threading
import time
from collections import deque
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from selectors import EVENT_READ, DefaultSelector
from urllib.parse import urlsplit

_CONNECT_SECONDS = 3
# Below the minute after which load balancers tend to forget a connection.
_IDLE_SECONDS = 30


class Connections:
    def __init__(self, url: str) -> None:
        self.url = url if "://" in url else f"http://{url}"
        if "@" in url:
            raise ValueError("a node's URL cannot hold a password; give a token instead")
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError(f"{url!r} is not a node's URL; write one like http://localhost:8420")
        self.prefix = parts.path.rstrip("/")
        self._address = parts.netloc
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._idle: deque[tuple[HTTPConnection, float, int]] = deque()

    def take(self, timeout: float, *, reuse: bool) -> HTTPConnection:
        connection = (self._reusable() if reuse else None) or self._connect(timeout)
        connection.sock.settimeout(timeout)
        return connection

    def release(self, connection: HTTPConnection) -> None:
        if connection.sock:
            self._idle.append((connection, time.monotonic(), os.getpid()))

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _reusable(self) -> HTTPConnection | None:
        with suppress(IndexError):
            while True:
                connection, since, process = self._idle.pop()
                # After a fork, two processes would read each other's answers.
                ours = process == os.getpid() and time.monotonic() - since < _IDLE_SECONDS
                if ours and not _is_closed_by_peer(connection.sock):
                    return connection
                connection.close()
        return None

    def _connect(self, timeout: float) -> HTTPConnection:
        timeout = min(timeout, _CONNECT_SECONDS)
        connection = (
            HTTPSConnection(self._address, timeout=timeout, context=self._tls)
            if self._tls
            else HTTPConnection(self._address, timeout=timeout)
        )
        connection.connect()
        return connection


class PollCanceller:
    """Lets another thread end a long poll, and those after it."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def watch(self, connection: HTTPConnection | None) -> None:
        with self._lock:
            self._socket = connection.sock if connection else None
        if self.is_cancelled:
            self.cancel()

    def cancel(self) -> None:
        with self._lock, suppress(OSError):
            self.is_cancelled = True
            if self._socket:
                # Only our half, and below TLS: runs that are already on their way still arrive.
                socket.socket.shutdown(self._socket, socket.SHUT_WR)


def _is_closed_by_peer(sock: socket.socket) -> bool:
    with DefaultSelector() as selector:
        selector.register(sock, EVENT_READ)
        return bool(selector.select(0))
