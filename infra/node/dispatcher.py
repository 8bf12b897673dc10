"""A dispatcher process: claims and sends HTTP and Kafka attempts, from every cell."""

import asyncio
import signal
from contextlib import suppress

import uvloop

from domain.times import SECOND
from infra.node.cells import Cells
from infra.node.forwarder import Forwarder
from infra.node.interpreter import tune_interpreter
from infra.node.push_outlet import PushOutlet, Room
from infra.settings import Settings
from infra.targets.sender import Sender

# Seconds for storing the last outcomes and for ending the leases, if Postgres is slow or away.
_LAST_WORDS, _LAST_WRITE = 2, 1


def main(settings: Settings) -> None:
    tune_interpreter()
    uvloop.run(_dispatch(settings))


async def _dispatch(settings: Settings) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    sender, room = Sender(settings), Room()
    forwarder = Forwarder(Cells(settings))
    outlets = [PushOutlet(cell, settings, sender, room, forwarder) for cell in settings.cells]
    for outlet in outlets:
        outlet.others = [other for other in outlets if other is not outlet]
    loops = [asyncio.create_task(outlet.holding.run()) for outlet in outlets]
    await stopping.wait()
    await asyncio.gather(*(_drain(outlet, settings.drain / SECOND) for outlet in outlets))
    # An outcome may belong under the lease in another cell, so no lease ends before all are stored.
    with suppress(TimeoutError):
        async with asyncio.timeout(_LAST_WORDS):
            await asyncio.gather(*(outlet.flush() for outlet in outlets))
            await forwarder.flush()
    for outlet in outlets:
        outlet.holding.stop()
    await asyncio.wait(loops, timeout=_LAST_WRITE)
    await sender.close()


async def _drain(outlet: PushOutlet, seconds: float) -> None:
    outlet.begin_drain()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while outlet.has_attempts_out():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    # What is still out is lost, and goes again from another node as soon as the lease has ended.
    outlet.abort()
