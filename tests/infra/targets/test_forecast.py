"""Whether a sender has sockets to spare, by what it holds and what it knows of the hosts."""

import asyncio
import gc

from infra.targets.http import known_hosts
from tests.infra.targets.rig import OK, until


async def test_a_herd_to_many_hosts_uses_up_the_sockets_until_it_is_dropped(rig):
    rig.configure(slots=200)
    servers = [await rig.serve() for _ in range(4)]
    for server in servers[:3]:
        rig.prepare(server.url, 50)
    rig.prepare(servers[3].url, 50, seconds_ahead=70)
    assert rig.sender.has_sockets_to_spare()
    run_ids = rig.prepare(servers[3].url, 50)
    assert not rig.sender.has_sockets_to_spare()
    for run_id in run_ids:
        rig.sender.drop(run_id)
    assert rig.sender.has_sockets_to_spare()


async def test_only_a_host_that_is_known_to_be_slow_needs_a_socket_for_each_call(rig):
    rig.configure(slots=200)
    later = asyncio.get_running_loop().call_later
    unknown = await rig.serve()
    slow = await rig.serve(lambda transport, _: later(0.5, transport.write, OK))
    await rig.call(slow.url)
    rig.prepare(unknown.url, 1000)
    assert rig.sender.has_sockets_to_spare()
    rig.prepare(slow.url, 300)
    assert not rig.sender.has_sockets_to_spare()


async def test_a_slow_host_stays_known_however_many_hosts_another_tenant_calls(rig, monkeypatch):
    monkeypatch.setattr(known_hosts, "_MAX_ENTRIES", 5)
    rig.configure(slots=200)
    later = asyncio.get_running_loop().call_later
    slow = await rig.serve(lambda transport, _: later(0.5, transport.write, OK))
    await rig.call(slow.url, tenant="small")
    # A host's traits are not evicted while it has connections.
    await until(lambda: not rig.sender._http._hosts)
    for _ in range(20):
        rig.prepare((await rig.serve()).url, 1, tenant="greedy")
    gc.collect()
    assert rig.sender.has_sockets_to_spare()
    rig.prepare(slow.url, 400, tenant="small")
    assert not rig.sender.has_sockets_to_spare()


async def test_calls_in_flight_count_against_the_sockets(rig):
    rig.configure(slots=80)
    hanging = await rig.serve(None)
    rig.prepare(hanging.url, 60)
    assert rig.sender.has_sockets_to_spare()
    rig.dispatch(hanging.url, 20)
    await until(lambda: len(hanging.paths) == 20)
    assert not rig.sender.has_sockets_to_spare()


async def test_no_connection_is_opened_for_calls_that_were_dropped(rig):
    deleted, kept = await rig.serve(), await rig.serve()
    for run_id in rig.prepare(deleted.url, 3, seconds_ahead=0):
        rig.sender.drop(run_id)
    rig.prepare(kept.url, 1, seconds_ahead=1)
    await until(lambda: kept.accepted)
    assert deleted.accepted == 0
