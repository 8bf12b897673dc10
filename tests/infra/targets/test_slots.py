"""No tenant and no host delays another. These count requests and connections, never time."""

import random

import pytest

from infra.targets import calls
from infra.targets.http import host
from tests.infra.targets.rig import OK, until


@pytest.fixture(autouse=True)
def endless_wait(monkeypatch):
    monkeypatch.setattr(calls, "MAX_WAIT", 600)


def hang_unless_small(transport, path):
    if path == "/small":
        transport.write(OK)


async def test_a_herd_to_a_fast_host_shares_a_few_connections(rig, monkeypatch):
    # On a loaded machine any host looks slow.
    monkeypatch.setattr(host, "_SLOW_RESPONSE", 60)
    monkeypatch.setattr(host, "_SLOW_OPENING", 60)
    server = await rig.serve()
    run_ids = [one for n in range(300) for one in rig.dispatch(server.url, 10, tenant=f"t{n}")]
    assert {result.outcome for result in await rig.results(run_ids)} == {"succeeded"}
    assert len(server.paths) == 3000
    assert server.accepted <= 2 * host.BASE_CONNECTIONS


async def test_a_herd_to_a_slow_host_gets_more_connections(rig):
    server = await rig.serve(None)
    rig.dispatch(server.url, 300)
    await until(lambda: len(server.paths) == 300)
    assert rig.sender.backlog() == {}


async def test_a_small_tenant_does_not_queue_behind_a_herd_to_the_same_host(rig):
    server = await rig.serve()
    rig.dispatch(server.url, 5000, tenant="large")
    await rig.call(server.url + "/small", tenant="small")
    assert server.paths.index("/small") < 1000


@pytest.mark.parametrize("greedy_tenants", [1, 5])
async def test_hanging_calls_leave_slots_on_the_same_host(rig, greedy_tenants):
    rig.configure(slots=150)
    server = await rig.serve(hang_unless_small)
    for n in range(greedy_tenants):
        rig.dispatch(server.url, 200, tenant=f"greedy{n}")
    await until(lambda: len(server.paths) >= 150 * greedy_tenants // (2 * greedy_tenants + 1))
    assert (await rig.call(server.url + "/small", tenant="small")).outcome == "succeeded"
    assert len(server.paths) <= 75


async def test_a_host_that_hangs_for_many_tenants_leaves_slots_for_other_hosts(rig):
    rig.configure(slots=100)
    hanging, sound = await rig.serve(None), await rig.serve()
    for n in range(200):
        rig.dispatch(hanging.url, tenant=f"t{n}")
    await until(lambda: len(hanging.paths) >= 50)
    assert (await rig.call(sound.url, tenant="t199")).outcome == "succeeded"
    assert len(hanging.paths) == 50


async def test_a_tenant_with_many_hanging_hosts_leaves_slots_for_other_tenants(rig):
    rig.configure(slots=40)
    servers = [await rig.serve(hang_unless_small) for _ in range(20)]
    for server in servers:
        rig.dispatch(server.url, 10, tenant="greedy")
    assert (await rig.call(servers[0].url + "/small", tenant="small")).outcome == "succeeded"
    assert rig.sender.backlog()["greedy"] >= 180


async def test_idle_connections_give_way_to_new_ones(rig, monkeypatch):
    monkeypatch.setattr("infra.targets.http.traits.IDLE_LIMIT", 600)
    rig.configure(slots=6)
    servers = [await rig.serve() for _ in range(20)]
    for server in servers:
        assert (await rig.call(server.url)).outcome == "succeeded"
    await until(lambda: sum(len(server.open) for server in servers) <= 6)


async def test_any_mix_of_endings_reports_each_attempt_once_and_frees_its_slot(rig):
    rng = random.Random(7)

    def answer(transport, path):
        if path == "/ok":
            transport.write(OK)
        elif path == "/break":
            transport.abort()

    rig.configure(slots=60)
    server = await rig.serve(answer)
    urls = [server.url + path for path in ("/ok", "/ok", "/break", "/hang")]
    urls.append(f"http://127.0.0.1:{rig.refusing_port()}")
    run_ids = []
    for _ in range(60):
        run_ids.extend(rig.dispatch(rng.choice(urls), 4, tenant=rng.choice("abc"), timeout=50))
        rig.sender.cancel(rng.choice(run_ids[-12:]))
        if rng.random() < 0.1:
            rig.sender.relinquish(rig.notes)
        await until(lambda: len(run_ids) - len(rig.notes.reports) < 30)
    await until(lambda: len(rig.notes.reports) == len(run_ids) and not server.open)
    hanging = await rig.serve(None)
    rig.dispatch(hanging.url, 60)
    assert rig.sender.backlog() == {"acme": 40}
