import socket
from contextlib import closing
from ipaddress import ip_network

import pytest

from domain.job.http_rules import Origin
from infra.targets.http import dialer
from infra.targets.http.connection import Connection


@pytest.fixture
def names(monkeypatch):
    """What each name resolves to, so that no test asks a name server."""
    names = {}

    def look_up(name, *_, **__):
        if name not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (one, 0)) for one in names[name]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_in_any_spelling_unless_it_is_listed(rig, host):
    rig.configure(allowed_networks=())
    server = await rig.serve()
    result = await rig.call(f"http://{host}:{server.port}/")
    assert (result.outcome, result.unknown, server.accepted) == ("failed", False, 0)
    assert "TICKWELL_ALLOWED_NETWORKS" in result.error


async def test_only_the_allowed_addresses_of_a_name_are_tried(rig, names):
    rig.configure(allowed_networks=(ip_network("127.0.0.2/32"),))
    server = await rig.serve()
    rig.refusing_port("127.0.0.2", server.port)
    names["hook.test"] = ["127.0.0.1", "127.0.0.2"]
    result = await rig.call(f"http://hook.test:{server.port}/")
    assert result.error == f"could not connect to hook.test:{server.port}: Connection refused"
    assert (result.unknown, server.accepted) == (False, 0)


async def test_the_next_address_is_tried_when_one_refuses(rig, names):
    server = await rig.serve()
    rig.refusing_port("127.0.0.2", server.port)
    names["hook.test"] = ["127.0.0.2", "127.0.0.1"]
    assert (await rig.call(f"http://hook.test:{server.port}/")).outcome == "succeeded"


async def test_an_address_that_was_only_slow_is_tried_again(rig, names, monkeypatch):
    server = await rig.serve()
    rig.refusing_port("127.0.0.2", server.port)
    names["hook.test"] = ["127.0.0.1", "127.0.0.2"]
    monkeypatch.setattr(dialer, "_ADDRESS_TIMEOUT", 0)
    assert (await rig.call(f"http://hook.test:{server.port}/")).outcome == "succeeded"


async def test_an_unknown_name_fails_with_a_known_outcome(rig, names):
    result = await rig.call("http://hook.test/")
    assert result.error == "could not resolve hook.test: Name or service not known"
    assert not result.unknown


async def test_a_target_may_have_an_ipv6_address(rig):
    server = await rig.serve(host="::1")
    assert (await rig.call(server.url)).outcome == "succeeded"


async def test_a_name_with_a_sharp_s_is_not_taken_for_one_with_ss(rig, names):
    server = await rig.serve()
    names["xn--fa-hia.test"] = ["127.0.0.1"]
    assert (await rig.call(f"http://faß.test:{server.port}/")).outcome == "succeeded"


async def test_a_stored_url_that_is_no_longer_valid_fails_its_own_attempt(rig, names):
    result = await rig.call("http://pay\u200dpal.test/")
    assert (result.outcome, result.unknown) == ("failed", False)
    assert "no valid host" in result.error


async def test_a_silent_connection_is_probed_within_a_minute(rig):
    server = await rig.serve()
    with closing(dialer.Dialer(rig.settings)) as own:
        origin = Origin("http", "127.0.0.1", server.port)
        connection = await own.dial(origin, lambda: Connection(id, id))
    idle = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE
    with closing(connection):
        option = connection._transport.get_extra_info("socket").getsockopt
        assert option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert option(socket.IPPROTO_TCP, idle) <= 60
        assert option(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) <= 60
