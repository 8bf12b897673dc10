import socket
import threading

import pytest

from infra.targets.http import resolver
from tests.infra.targets.rig import until


class NameServer:
    """Every name is loopback. Those that begin with `hung` wait until `answering` is set."""

    def __init__(self):
        self.asked, self.answering = [], threading.Event()

    def getaddrinfo(self, name, *_, **__):
        self.asked.append(name)
        if name.startswith("hung"):
            self.answering.wait()
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 0))]


@pytest.fixture
def name_server(rig, monkeypatch):
    server = NameServer()
    monkeypatch.setattr(socket, "getaddrinfo", server.getaddrinfo)
    yield server
    # No look-up may start once the real function is back.
    rig.runner.run(rig.sender.close())
    server.answering.set()


def hang(rig, port, tenant, count):
    urls = [f"http://hung-{number}.{tenant}.test:{port}/" for number in range(count)]
    return [rig.dispatch(url, tenant=tenant)[0] for url in urls]


async def test_tenants_whose_look_ups_hang_leave_threads_for_others(rig, name_server):
    server = await rig.serve()
    hung = [run_id for tenant in "abc" for run_id in hang(rig, server.port, tenant, 100)]
    result = await rig.call(f"http://hook.test:{server.port}/", tenant="small")
    assert (result.outcome, len(rig.notes.results)) == ("succeeded", 1)
    for tenant, threads in (("a", 64), ("b", 48), ("c", 36)):
        assert sum(name.endswith(f".{tenant}.test") for name in name_server.asked) == threads
    name_server.answering.set()
    assert {result.outcome for result in await rig.results(hung)} == {"succeeded"}


async def test_a_name_in_another_tenants_queue_is_looked_up_at_once(rig, name_server):
    server = await rig.serve()
    url = f"http://hook.test:{server.port}/"
    hang(rig, server.port, "acme", 70)
    rig.prepare(url, 1)
    assert (await rig.call(url, tenant="small")).outcome == "succeeded"


async def test_a_name_that_nobody_has_asked_for_lately_is_not_looked_up(
    rig, name_server, monkeypatch
):
    monkeypatch.setattr(resolver, "_LONGEST_WAIT", -1)
    names = resolver.Resolver(rig.settings.allowed_networks)
    look_ups = [names.resolve("acme", f"hung-{number}.test") for number in range(65)]
    name_server.answering.set()
    await until(lambda: all(look_up.done() for look_up in look_ups))
    names.close()
    assert look_ups[0].result() == ["127.0.0.1"]
    assert "earlier look-ups took too long" in look_ups[64].result()
    assert len(name_server.asked) == 64
