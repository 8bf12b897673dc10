"""A dispatcher process, which claims and sends HTTP and Kafka attempts for every cell."""

import asyncio
import signal
from contextlib import ExitStack, suppress

import uvloop

from commands.dispatch.capacity import Capacity
from commands.dispatch.claim_loop import ClaimLoop
from commands.dispatch.push_delivery import PushDelivery
from domain.times import SECOND
from infra.node.engine_ports import open_cell, this_process
from infra.node.interpreter import tune_interpreter
from infra.node.pass_monitor import PassMonitor
from infra.node.sizing import follow_demand
from infra.routing.cells import Cells
from infra.routing.forwarder import Forwarder
from infra.settings import Settings
from infra.targets.sender import Sender

# A stopping process waits at most this long to store its last outcomes, and to end its leases.
_FLUSH_SECONDS, _END_LEASES_SECONDS = 2, 1


def main(settings: Settings) -> None:
    """Dispatches until SIGTERM or SIGINT, then lets the attempts in flight end."""
    tune_interpreter()
    with ExitStack() as connections:
        uvloop.run(_dispatch(settings, connections))


async def _dispatch(settings: Settings, connections: ExitStack) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    process, sender, capacity = this_process(settings), Sender(settings), Capacity()
    forwarder = Forwarder(Cells(settings))
    deliveries, loops = [], []
    for name in settings.cells:
        cell = connections.enter_context(open_cell(settings, name, forwarder))
        deliveries.append(PushDelivery(cell, process, sender, capacity))
        loops.append(
            ClaimLoop(name, process.clock, deliveries[-1], PassMonitor(name), settings.processes)
        )
    for delivery in deliveries:
        delivery.others = [other for other in deliveries if other is not delivery]
    running = [asyncio.create_task(loop.run()) for loop in loops]

    def stop_claiming() -> None:
        for delivery in deliveries:
            delivery.held.stop_claiming()

    sizing = asyncio.create_task(
        follow_demand(sender, stop_claiming, deliveries[0].has_attempts_out, stopping.set)
    )
    await stopping.wait()
    sizing.cancel()
    await asyncio.gather(*(_drain(delivery, settings.drain / SECOND) for delivery in deliveries))
    # An outcome may belong under the lease in another cell, so no lease ends before all are stored.
    with suppress(TimeoutError):
        async with asyncio.timeout(_FLUSH_SECONDS):
            await asyncio.gather(*(delivery.held.recorder.flush() for delivery in deliveries))
            await forwarder.flush()
    for loop in loops:
        loop.stop()
    await asyncio.wait(running, timeout=_END_LEASES_SECONDS)
    await sender.close()


async def _drain(delivery: PushDelivery, seconds: float) -> None:
    """Stops claiming, waits that long for the attempts in flight, and aborts the rest."""
    delivery.begin_drain()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while delivery.has_attempts_out():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    # Attempts still in flight are lost. Another node repeats them as soon as the lease has ended.
    delivery.abort()
