"""Finds out whether a server still serves new clients while our connections to it are idle.

One that serves a connection at a time, or has a small pool of workers, does not. The canary is a
connection that is half closed at once: a server that reads it closes it, and has seen no request.
"""

import asyncio
from time import monotonic

from domain.job.http_rules import Origin
from infra.targets.http.connection import Connection
from infra.targets.http.dialer import Dialer, Unreachable

# The server has this many seconds to close the canary, plus the time that connecting took.
CLOSE_TIMEOUT = 0.3
# Connecting has its own timeout, since a server whose listen queue is full lets it hang.
_CONNECT_TIMEOUT = 0.9


async def serves_new_clients(origin: Origin, dialer: Dialer) -> bool:
    """Opens a canary connection, and returns whether the server closed it in time."""
    closed, began = asyncio.Event(), monotonic()
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            canary = await dialer.dial(
                Origin("http", origin.host, origin.port),  # TLS cannot be half closed.
                lambda: Connection(lambda _: None, lambda _: closed.set()),
            )
    except (Unreachable, TimeoutError):
        return False
    try:
        canary.close_for_writing()
        async with asyncio.timeout(CLOSE_TIMEOUT + monotonic() - began):
            return await closed.wait()
    except TimeoutError:
        # The server may have closed it in time, while this event loop was too busy to notice.
        return not canary.is_quiet()
    finally:
        canary.close()
