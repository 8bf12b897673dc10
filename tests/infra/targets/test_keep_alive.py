"""Connections stay idle for longer only at a server that was seen to keep them."""

import asyncio

import pytest

from infra.targets.http import idle_pool, traits
from tests.infra.targets.rig import OK, until


@pytest.fixture(autouse=True)
def short_times(monkeypatch):
    monkeypatch.setattr(traits, "IDLE_LIMIT", 0.05)
    monkeypatch.setattr(traits, "LONG_IDLE_LIMIT", 600)
    monkeypatch.setattr(idle_pool, "LONG_KEEP_ALIVE", 1)
    monkeypatch.setattr(idle_pool, "_REGULAR", 1)
    monkeypatch.setattr(idle_pool, "_CHECK_AGAIN", 0)
    monkeypatch.setattr("infra.targets.http.warmup.canary.CLOSE_TIMEOUT", 60)


@pytest.mark.parametrize(("server_keeps_them", "connections"), [(True, 1), (False, 3)])
async def test_calls_far_apart_share_a_connection_only_if_the_server_keeps_them(
    rig, server_keeps_them, connections
):
    def answer(transport, _):
        used.append(transport)
        transport.write(OK)

    used = []
    server = await rig.serve(answer)
    await rig.call(server.url)
    ((origin, known),) = rig.sender._http._known._traits.items()
    while not (observing := rig.sender._http._hosts.get(origin)) or not observing.idle._observed:
        if not server.open:
            await rig.call(server.url)
        await asyncio.sleep(0.005)
    if not server_keeps_them:
        for transport in list(server.open):
            transport.close()
    await until(lambda: known.keeps_connections is not None)
    used.clear()
    for _ in range(3):
        assert (await rig.call(server.url)).outcome == "succeeded"
        await asyncio.sleep(0.1)
    assert len(set(used)) == connections
