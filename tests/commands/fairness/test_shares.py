import asyncio
import gc

import pytest

from commands.fairness.shares import Shares, TooBusy
from domain.errors import Unavailable


async def let_tasks_run():
    for _ in range(5):
        await asyncio.sleep(0)


def test_a_tenant_holds_only_its_share_and_tenants_are_served_round_robin():
    async def scenario():
        shares, served = Shares("bodies", total=20, per_tenant=10), []

        async def ask(tenant):
            await shares.acquire(tenant, 10)
            served.append(tenant)

        tasks = [asyncio.create_task(ask(tenant)) for tenant in "aaabc"]
        await let_tasks_run()
        assert served == ["a", "b"]
        for tenant in "aca":
            shares.release(tenant, 10)
            await let_tasks_run()
        assert served == list("abcaa")
        await asyncio.gather(*tasks)

    asyncio.run(scenario())


def test_a_full_queue_or_a_long_wait_is_refused_and_leaves_nothing_held():
    async def scenario():
        shares = Shares("bodies", total=1, per_tenant=1, max_waiting=1, max_wait=0.05)
        await shares.acquire("a")
        waiting = asyncio.create_task(shares.acquire("a"))
        cancelled = asyncio.create_task(shares.acquire("b"))
        await asyncio.sleep(0)
        cancelled.cancel()
        with pytest.raises(TooBusy):
            shares.acquire("a").send(None)
        with pytest.raises(TooBusy, match="too many bodies"):
            await waiting
        shares.release("a")
        await shares.acquire("c")

    asyncio.run(scenario())


def test_work_that_fails_after_its_caller_has_left_frees_its_share_and_logs_nothing():
    errors = []

    async def abandon():
        loop, shares, works = asyncio.get_running_loop(), Shares("commands", 1, 1), []
        loop.set_exception_handler(lambda _, context: errors.append(context["message"]))

        def start():
            works.append(loop.create_future())
            return works[0]

        caller = asyncio.create_task(shares.run("acme", start))
        await asyncio.sleep(0)
        caller.cancel()
        await asyncio.wait([caller])
        works.pop().set_exception(Unavailable("Postgres is away"))
        await shares.acquire("acme")

    asyncio.run(abandon())
    gc.collect()
    assert errors == []
