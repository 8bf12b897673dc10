"""Mishaps with what targets share: Kafka's topics, and the threads that look up names."""

import asyncio

from benchmarks.mishaps.tenant import Tenant
from benchmarks.rig.held_calls import HeldCalls
from benchmarks.rig.system import now, sleep_until
from domain.times import format_instant


async def topics(scene, jobs):
    """Jobs that are due together each have a new topic, and a newcomer sends its first record."""
    await _fire_together(scene, [_topic(f"topic-{number}") for number in range(jobs)])
    await scene.first_call("a newcomer's first record", scene.newcomer, "first", _topic("first"))
    await asyncio.sleep(1)
    await scene.watch_open_runs_end()


async def topic_names(scene, pairs):
    """One tenant uses `eu_orders`, and another whose name ends in `_eu` uses `orders`."""
    first, second = scene.tenant, Tenant(scene.system, f"{scene.tenant.name}_eu")
    for topic in (f"orders{number}" for number in range(pairs)):
        await scene.first_call(f"eu_{topic}", first, topic, _topic(f"eu_{topic}"))
        attempt = await scene.first_call(topic, second, topic, _topic(topic))
        print(f"    {attempt.get('output')}")


async def name_servers(scene, hosts):
    """The look-ups of a tenant's hosts hang, and a newcomer calls hosts that are not yet known."""
    async with HeldCalls() as server:
        server.answer(200)

        def at(host):
            url = server.target["url"].replace("127.0.0.1", f"{host}.{scene.tenant.name}.test")
            return {"type": "http", "url": url}

        await _fire_together(scene, [at(f"hung-{number}") for number in range(hosts)])
        for host in ("one", "two", "three"):
            await scene.first_call("a call to a new host", scene.newcomer, host, at(host), 0.5)
            await asyncio.sleep(0.5)
        await scene.command("delete all", "POST", "/batch/jobs/delete", {"all": True})
        await scene.watch_open_runs_end()


def _topic(name):
    return {"type": "kafka", "topic": name}


async def _fire_together(scene, targets):
    """Writes a one-off job for each target, and returns when they are due."""
    due_at = int(now()) + 1000 + len(targets) // 2
    common = {"schedule": {"at": format_instant(due_at)}, "retry": {"max_attempts": 1}}
    await scene.system.create([(scene.tenant.name, [common | {"target": t} for t in targets])])
    scene.is_set_up()
    await sleep_until(due_at)
