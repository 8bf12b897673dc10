"""Our changes to gunicorn still fit its code, and alter nothing that a client sees."""

import ast
import inspect
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
from gunicorn.arbiter import Arbiter
from gunicorn.asgi.parser import ParseError, PythonProtocol
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.config import Config
from gunicorn.workers.gasgi import ASGIWorker
from hypothesis import given, settings
from hypothesis import strategies as st

from infra.web import gunicorn_connection
from infra.web.gunicorn_connection import Connection, FastHeaderParser
from infra.web.gunicorn_worker import Worker
from tests.support.waiting import wait_until

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"

_SERVER_WITH_SHORT_KEEPALIVE = """
import os, sys
from infra.settings import Settings
from infra.web.server import _Server
server = _Server(Settings.from_env(os.environ, ["commands"], port=int(sys.argv[1])))
server.cfg.set("keepalive", 1)
server.run()
"""
_PLAIN = [b"Host: a", b"x_Y:\t b: c \t", b"Empty:", b"Content-Length: 2", b"Connection: close"]
_ODD = [b"A b: c", b": c", b"A", b" folded", b"A: \0", b"A: \x7f", b"A: \xe9", b"A.b: c", b"A: \r"]
_ODD += [b"A: b\nC: d", b"Content-Length: x", *(b"A: " + b"x" * size for size in range(92, 98))]


def test_gunicorn_still_has_every_private_name_that_we_use():
    nodes = list(ast.walk(ast.parse(inspect.getsource(gunicorn_connection))))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    private = {name for name in names if name.startswith("_") and not name.startswith("__")}
    protocol = ASGIProtocol(SimpleNamespace(cfg=Config(), log=None, asgi=None))
    assert "_parse_headers" in private
    assert private - {*dir(protocol), *dir(PythonProtocol())} == set()


def test_gunicorn_still_has_the_undocumented_methods_that_we_override():
    hooks = ["init_signals", "load_wsgi", "handle_exit_signal", "handle_quit_signal", "run"]
    overrides = [(Worker, ASGIWorker, name) for name in hooks]
    for ours, theirs in ((Connection, ASGIProtocol), (FastHeaderParser, PythonProtocol)):
        overrides += [(ours, theirs, name) for name in vars(ours) if re.match("_[a-z]", name)]
    for ours, theirs, name in overrides:
        our_method, their_method = vars(ours)[name], getattr(theirs, name)
        assert [*inspect.signature(our_method).parameters] == [
            *inspect.signature(their_method).parameters
        ], name
    assert Arbiter.WORKER_BOOT_ERROR


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(_PLAIN * 6 + _ODD), max_size=6), st.integers(0, 80))
def test_headers_are_read_and_refused_as_by_gunicorns_own_parser(lines, cut):
    request = b"\r\n".join([b"POST / HTTP/1.1", *lines, b"", b"{}"]) + HEALTH

    def read(kind):
        body = []
        parser = kind(on_body=body.append, limit_request_fields=4, limit_request_field_size=100)
        try:
            parser.feed(request[:cut])
            parser.feed(request[cut:])
        except ParseError as error:
            return repr(error)
        return parser.headers, parser.should_keep_alive, body, parser.remaining()

    assert read(FastHeaderParser) == read(PythonProtocol)


def test_pipelined_requests_are_all_answered(node):
    last = HEALTH.replace(b"Host", b"Connection: close\r\nHost")
    with socket.create_connection(("127.0.0.1", node.port), 30) as connection:
        connection.sendall(HEALTH * 4 + last)
        with connection.makefile("rb") as responses:
            assert responses.read().count(b"HTTP/1.1 200") == 5


def test_bytes_sent_behind_a_waiting_request_are_not_taken_without_end(node, tenant):
    with socket.create_connection(("127.0.0.1", node.port), 1) as connection:
        connection.sendall(lease_request(tenant, wait_seconds=60))
        with pytest.raises(TimeoutError):
            for _ in range(64):
                connection.sendall(b"x" * 2**20)


def test_idle_connections_are_closed_and_one_that_waits_for_runs_is_not(web_cluster, tenant):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    def connect():
        with suppress(ConnectionRefusedError):
            return socket.create_connection(address, 30)

    command = [sys.executable, "-c", _SERVER_WITH_SHORT_KEEPALIVE, str(address[1])]
    url = web_cluster.env["TICKWELL_POSTGRES_URL"]
    env = {"TICKWELL_POSTGRES_URL": url, "TICKWELL_PROCESSES": "1"}
    with subprocess.Popen(command, env=os.environ | env) as server:
        try:
            with wait_until(connect) as silent, connect() as waiting:
                waiting.sendall(lease_request(tenant, wait_seconds=2.5))
                assert silent.recv(1) == b""
                with waiting.makefile("rb") as until_closed:
                    assert until_closed.read().endswith(b'{"runs":[]}')
        finally:
            server.terminate()


def lease_request(tenant, wait_seconds):
    body = f'{{"wait_seconds": {wait_seconds}}}'
    head = f"POST /v1/tenants/{tenant}/queues/q/leases HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
