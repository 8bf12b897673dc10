"""Whether a sender has sockets to spare, by what it holds and what it knows of the hosts."""

import asyncio

from tests.infra.targets.rig import OK, dispatch, until


def prepare(rig, url, count, seconds_ahead=60):
    starts_at = rig.notes.now() + seconds_ahead * 1000
    dispatches = [dispatch(url, starts_at=starts_at) for _ in range(count)]
    rig.sender.prepare(dispatches, rig.notes)
    return [one.run_id for one in dispatches]


async def test_a_herd_to_many_hosts_uses_up_the_sockets_until_it_is_dropped(rig):
    rig.configure(slots=200)
    servers = [await rig.serve() for _ in range(4)]
    for server in servers[:3]:
        prepare(rig, server.url, 50)
    prepare(rig, servers[3].url, 50, seconds_ahead=70)
    assert rig.sender.has_sockets_to_spare()
    run_ids = prepare(rig, servers[3].url, 50)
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
    prepare(rig, unknown.url, 1000)
    assert rig.sender.has_sockets_to_spare()
    prepare(rig, slow.url, 300)
    assert not rig.sender.has_sockets_to_spare()


async def test_calls_in_flight_count_against_the_sockets(rig):
    rig.configure(slots=80)
    hanging = await rig.serve(None)
    prepare(rig, hanging.url, 60)
    assert rig.sender.has_sockets_to_spare()
    rig.release(hanging.url, 20)
    await until(lambda: len(hanging.paths) == 20)
    assert not rig.sender.has_sockets_to_spare()


async def test_no_connection_is_opened_for_calls_that_were_dropped(rig):
    deleted, kept = await rig.serve(), await rig.serve()
    for run_id in prepare(rig, deleted.url, 3, seconds_ahead=0):
        rig.sender.drop(run_id)
    prepare(rig, kept.url, 1, seconds_ahead=1)
    await until(lambda: kept.accepted)
    assert deleted.accepted == 0
