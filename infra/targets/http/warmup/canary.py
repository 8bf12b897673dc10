"""Finds out whether a server still serves new clients while our connections to it are idle.

One that serves a connection at a time, or has a small pool of workers, does not. The canary is a
connection that is half closed at once: a server that reads it closes it, and has seen no request.
"""

import asyncio
from time import monotonic

from domain.job.http_rules import Origin
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import Dialer, Unreachable

# In seconds.
PATIENCE = 0.3  # besides a round trip
_CONNECT_TIMEOUT = 0.9  # a server whose listen queue is full lets connections hang


async def serves_new_clients(origin: Origin, dialer: Dialer) -> bool:
    closed, began = asyncio.Event(), monotonic()
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            canary = await dialer.dial(
                Origin("http", origin.host, origin.port),  # no TLS, which cannot be half closed
                lambda: Connection(lambda _: None, lambda _: closed.set()),
            )
    except (Unreachable, TimeoutError):
        return False
    try:
        canary.close_for_writing()
        async with asyncio.timeout(PATIENCE + monotonic() - began):
            return await closed.wait()
    except TimeoutError:
        # It may be this loop that is late.
        return not canary.is_quiet()
    finally:
        canary.close()
