"""The CPU time of a POST on loopback with our sender, aiohttp and httpx.

Run: python -m benchmarks.libraries.http_client [--rounds 3]

Each client has 32 keep-alive connections to a receiver in another process, and runs on uvloop. Our
sender's time includes building and signing each request. The others are given finished headers.
"""

import argparse
import asyncio
import statistics
import time
from contextlib import aclosing, asynccontextmanager
from ipaddress import ip_network
from uuid import uuid4

import aiohttp
import httpx
import uvloop

from benchmarks.rig.build import python_build
from benchmarks.rig.receiver import Receiver
from commands.dispatch.dispatch import Dispatch
from domain.job.target import HttpTarget
from domain.times import MINUTE
from infra.settings import Settings
from infra.targets.http.traits import BASE_CONNECTIONS
from infra.targets.request import build_request
from infra.targets.sender import Sender

# Requests are sent in waves of this size, so that none waits long enough to be relinquished.
WAVE = 1024
PAYLOAD = b'{"report": "sales"}'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    print(python_build())
    uvloop.run(compare(parser.parse_args().rounds))


async def compare(rounds):
    clients = {"ours": (ours, 20), "aiohttp": (with_aiohttp, 5), "httpx": (with_httpx, 1)}
    async with Receiver() as receiver:
        url = f"http://{receiver.addresses[0]}:{receiver.port}/ok"
        for name, (client, waves) in clients.items():
            async with client(url) as post_all:
                # The first wave opens the connections.
                await microseconds_each(post_all, url, 1)
                costs = [await microseconds_each(post_all, url, waves) for _ in range(rounds)]
            assert len(receiver.take_arrivals()) == WAVE * (1 + waves * rounds)
            print(f"{name:8}{statistics.median(costs):7.0f} µs of CPU a POST (median of {rounds})")


async def microseconds_each(post_all, url, waves):
    seconds = 0
    for _ in range(waves):
        dispatches = [attempt(url) for _ in range(WAVE)]
        began = time.process_time()
        statuses = await post_all(dispatches)
        seconds += time.process_time() - began
        assert statuses == [204] * WAVE
    return seconds / (waves * WAVE) * 1e6


def attempt(url):
    now = Listener.now()
    return Dispatch(
        tenant="acme",
        job_id="nightly",
        run_id=str(uuid4()),
        attempt=1,
        token="",
        scheduled_at=now,
        starts_at=now,
        timeout=MINUTE,
        target=HttpTarget(url),
        payload=PAYLOAD,
        signing_secrets=("whsec_" + "s" * 44,),
    )


class Listener:
    """Collects the statuses of one wave from our sender."""

    def __init__(self):
        self.statuses, self.done = [], asyncio.Event()

    def ended(self, dispatch, result, started_at, ended_at):
        self._note(result.http_status)

    def unsent(self, dispatch):
        self._note(None)

    def may_send(self):
        return True

    @staticmethod
    def now():
        return int(time.time() * 1000)

    def _note(self, status):
        self.statuses.append(status)
        if len(self.statuses) == WAVE:
            self.done.set()


@asynccontextmanager
async def ours(url):
    async def post_all(dispatches):
        listener = Listener()
        sender.prepare(dispatches, listener)
        sender.dispatch([each.run_id for each in dispatches])
        await listener.done.wait()
        return listener.statuses

    # One tenant at one host may hold a third of the slots.
    sender = Sender(Settings(allowed_networks=(ip_network("127.0.0.0/8"),)), 3 * BASE_CONNECTIONS)
    try:
        yield post_all
    finally:
        await sender.close()


@asynccontextmanager
async def with_aiohttp(url):
    async def post():
        async with session.post(url, data=PAYLOAD, headers=headers) as response:
            await response.read()
            return response.status

    headers = headers_like_ours(url)
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield concurrently(post)


@asynccontextmanager
async def with_httpx(url):
    async def post():
        return (await client.post(url, content=PAYLOAD, headers=headers)).status_code

    headers = headers_like_ours(url)
    limits = httpx.Limits(max_keepalive_connections=BASE_CONNECTIONS)
    async with aclosing(httpx.AsyncClient(limits=limits, timeout=60, trust_env=False)) as client:
        yield concurrently(post)


def headers_like_ours(url):
    dispatch = attempt(url)
    head = build_request(dispatch, dispatch.target)[1].partition(b"\r\n\r\n")[0]
    return dict(line.split(": ") for line in head.decode().split("\r\n")[1:])


def concurrently(post):
    """Returns a function that makes a wave's requests, one at a time on each connection."""

    async def post_all(dispatches):
        async def work():
            return [await post() for _ in pending]

        pending = iter(dispatches)
        parts = await asyncio.gather(*(work() for _ in range(BASE_CONNECTIONS)))
        return [status for part in parts for status in part]

    return post_all


if __name__ == "__main__":
    main()
