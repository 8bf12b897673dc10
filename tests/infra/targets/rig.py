"""A sender, a listener that takes notes, and loopback servers that answer byte for byte."""

import asyncio
import socket
import time
import uuid
from base64 import b64encode
from contextlib import ExitStack
from ipaddress import ip_network

import httptools

from commands.dispatch.dispatch import Dispatch
from domain.job.target import HttpTarget
from infra.settings import Settings
from infra.targets.sender import Sender

SECRET = "whsec_" + b64encode(b"s" * 32).decode()
LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1/128"))
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited a minute"
        await asyncio.sleep(0.005)


def dispatch(target, **changes):
    fields = {
        "tenant": "acme",
        "job_id": "nightly",
        "run_id": str(uuid.uuid4()),
        "attempt": 1,
        "token": "the-token",
        "scheduled_at": 1_799_049_600_000,
        "starts_at": int(time.time() * 1000),
        "timeout": 120_000,
        "target": HttpTarget(target) if isinstance(target, str) else target,
        "payload": b"{}",
        "signing_secrets": (SECRET,),
    }
    return Dispatch(**fields | changes)


class Notes:
    def __init__(self):
        self.results, self.relinquished, self.reports = {}, [], []
        self.leased = True

    def ended(self, dispatch, result, started_at, ended_at):
        self.reports.append(dispatch.run_id)
        self.results[dispatch.run_id] = result

    def unsent(self, dispatch):
        self.reports.append(dispatch.run_id)
        self.relinquished.append(dispatch.run_id)

    def may_send(self):
        return self.leased

    def now(self):
        return int(time.time() * 1000)


class Server:
    """`answer` is bytes to write, None to hang, or a function of the transport and the path."""

    def __init__(self, answer):
        self.answer = answer
        self.paths, self.open, self.accepted = [], set(), 0
        self.connections, self.used = [], set()  # all in their order, and those with a request


class _Served(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.parser = server, httptools.HttpRequestParser(self)

    def connection_made(self, transport):
        self.transport = transport
        self.server.accepted += 1
        self.server.open.add(transport)
        self.server.connections.append(transport)

    def connection_lost(self, _):
        self.server.open.discard(self.transport)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_url(self, url):
        self.server.paths.append(url.decode())
        self.server.used.add(self.transport)

    def on_message_complete(self):
        if callable(self.server.answer):
            self.server.answer(self.transport, self.server.paths[-1])
        elif self.server.answer:
            self.transport.write(self.server.answer)


class Rig:
    def __init__(self, runner):
        self.runner, self.notes = runner, Notes()
        self._cleanups, self._loop_errors = ExitStack(), []
        runner.get_loop().set_exception_handler(lambda _, error: self._loop_errors.append(error))
        self.configure()

    def configure(self, slots=None, **settings):
        self.settings = Settings(**{"allowed_networks": LOOPBACK} | settings)
        self.sender = Sender(self.settings, slots)

    async def serve(self, answer=OK, host="127.0.0.1"):
        server = Server(answer)
        loop = asyncio.get_running_loop()
        listening = await loop.create_server(lambda: _Served(server), host, 0, backlog=4096)
        server.port = listening.sockets[0].getsockname()[1]
        server.url = f"http://{f'[{host}]' if ':' in host else host}:{server.port}"
        self._cleanups.callback(listening.close)
        self._cleanups.callback(lambda: [transport.abort() for transport in list(server.open)])
        return server

    def refusing_port(self, host="127.0.0.1", port=0):
        bound = self._cleanups.enter_context(socket.socket())
        bound.bind((host, port))
        return bound.getsockname()[1]

    def silent_url(self):
        """Returns the URL of a server at which connecting hangs in the TLS handshake."""
        silent = self._cleanups.enter_context(socket.create_server(("127.0.0.1", 0)))
        return f"https://127.0.0.1:{silent.getsockname()[1]}"

    def prepare(self, target, count, seconds_ahead=60, **changes):
        changes.setdefault("starts_at", self.notes.now() + int(seconds_ahead * 1000))
        dispatches = [dispatch(target, **changes) for _ in range(count)]
        self.sender.prepare(dispatches, self.notes)
        return [one.run_id for one in dispatches]

    def dispatch(self, target, count=1, listener=None, **changes):
        dispatches = [dispatch(target, **changes) for _ in range(count)]
        run_ids = [one.run_id for one in dispatches]
        self.sender.prepare(dispatches, listener or self.notes)
        self.sender.dispatch(run_ids)
        return run_ids

    async def results(self, run_ids):
        await until(lambda: all(run_id in self.notes.results for run_id in run_ids))
        return [self.notes.results[run_id] for run_id in run_ids]

    async def call(self, target, **changes):
        (result,) = await self.results(self.dispatch(target, **changes))
        return result

    async def close(self):
        await self.sender.close()
        self._cleanups.close()
        await asyncio.sleep(0)
        assert not self._loop_errors
        assert len(set(self.notes.reports)) == len(self.notes.reports), "reported twice"
