"""A loopback TCP proxy in front of a store, which misbehaves as a network does."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from infra.local.ports import free_port


@dataclass
class Trap:
    """Loses the replies to commits. `sprung` counts them."""

    most: float
    containing: bytes
    delay: float
    sprung: int = 0


class Proxy:
    def __init__(self, url):
        """`self.url` is `url` by way of the proxy."""
        parts = urlsplit(url)
        self._behind = parts.hostname, parts.port
        self.port = free_port()
        login = parts.netloc.rpartition("@")[0]
        self.url = parts._replace(netloc=f"{login}@127.0.0.1:{self.port}").geturl()
        self.trap = None
        # While set, connections stay open and requests go nowhere, as to a store that hangs.
        self.hangs = False
        self._listener = None
        self._sockets = set()
        self._lock = threading.Lock()

    def __enter__(self):
        self.open()
        return self

    def __exit__(self, *_):
        self.close()

    def open(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        _in_background(self._accept, self._listener)

    def close(self):
        """The store is away: connections are cut, and new ones refused until `open`."""
        with self._lock:
            listener, self._listener = self._listener, None
        if listener:
            _hang_up(listener)
            listener.close()
        self.cut()

    def cut(self):
        with self._lock:
            for each in self._sockets:
                _hang_up(each)

    def lose_commits(self, most=float("inf"), containing=b"", delay=0.0):
        """Hang up on a client as it says COMMIT, and let Postgres hear it `delay` seconds later.

        It happens to transactions in which the client has sent `containing`.
        """
        self.trap = Trap(most, containing, delay)
        return self.trap

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                _in_background(self._serve, listener.accept()[0])

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._behind) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if not self._listener:
                    return
                self._sockets |= {client, server}
            answers = _in_background(_pass_answers, server, client)
            try:
                self._pass_requests(client, server)
            finally:
                _hang_up(server)
                answers.join()
                with self._lock:
                    self._sockets -= {client, server}

    def _pass_requests(self, client, server):
        marked = False
        while data := client.recv(65536):
            if self.hangs:
                continue
            trap = self.trap
            marked = bool(trap) and (marked or trap.containing in data)
            if marked and b"COMMIT\0" in data and trap.sprung < trap.most:
                trap.sprung += 1
                _hang_up(client)
                time.sleep(trap.delay)
                server.sendall(data)
                return
            marked = marked and b"COMMIT\0" not in data
            server.sendall(data)


def _pass_answers(server, client):
    with suppress(OSError):
        while data := server.recv(65536):
            client.sendall(data)
    _hang_up(client)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
