"""The process for the roles relay and projector, which runs each of their loops on a thread."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from domain.errors import Unavailable
from infra.clickhouse import purging, queue_gauge, summing
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.lag import LagGauge
from infra.clickhouse.projecting import Projector
from infra.relay.channel import Channel, DirectChannel
from infra.settings import Settings

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_CLOSE_SECONDS = 3


@dataclass(frozen=True)
class _Loop:
    name: str
    # This runs one pass, and returns the seconds to wait before the next.
    step: Callable[[], float]
    finish: Callable[[], None] = lambda: None


def main(settings: Settings) -> None:
    """Runs the loops that the node's roles call for until SIGTERM."""
    # SIGTERM is blocked before the threads start, so that only `sigwait` below receives it.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    stopping = threading.Event()
    threads = [
        threading.Thread(target=_run, args=(loop, stopping), name=loop.name, daemon=True)
        for loop in _loops(settings)
    ]
    for thread in threads:
        thread.start()
    signal.sigwait({signal.SIGTERM})
    stopping.set()
    # A thread that waits on a store is left behind: nothing is lost, whenever this process ends.
    deadline = time.monotonic() + _CLOSE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _loops(settings: Settings) -> Iterator[_Loop]:
    """Yields the node's loops. It imports a library only if one needs it, to save memory."""
    if "relay" in settings.roles:
        yield from (_relay(settings, cell) for cell in settings.cells)
    if "projector" in settings.roles and settings.kafka_servers:
        from infra.kafka.subscriber import Subscriber

        subscriber = Subscriber(settings, Projector(settings))
        yield _Loop("The projector", subscriber.step, subscriber.close)
    if settings.needs_clickhouse:
        yield _Loop("The gauge of the read lag", LagGauge(ClickHouse(settings)).step)
    if ("projector" if settings.kafka_servers else "relay") in settings.roles:
        clickhouse = ClickHouse(settings, summing.TIMEOUT_SECONDS)
        yield _Loop("The summing of hours", lambda: summing.step(clickhouse))
        yield _Loop("The gauge of the queues", partial(queue_gauge.step, ClickHouse(settings)))
        purger = ClickHouse(settings, purging.TIMEOUT_SECONDS)
        yield _Loop("The purging of erased tenants", lambda: purging.step(purger))


def _relay(settings: Settings, cell: str) -> _Loop:
    from infra.relay.relay import Relay

    channel: Channel
    if settings.kafka_servers:
        from infra.kafka.channel import TopicChannel

        channel = TopicChannel(settings, cell)
    else:
        projector = Projector(settings)
        channel = DirectChannel(projector.write, projector.purged_among)
    relay = Relay(settings, cell, channel)

    def finish() -> None:
        # A last pass relays the outcomes of the attempts that this node has just drained.
        relay.step()
        relay.close()

    return _Loop(f"The relay of the cell {cell}", relay.step, finish)


def _run(loop: _Loop, stopping: threading.Event) -> None:
    """Repeats the loop's pass until the process stops. It logs an error only when it changes."""
    last_error, pause = None, 0.0
    while not stopping.wait(pause):
        try:
            pause = loop.step()
            if last_error:
                log.info("%s is working again", loop.name)
            last_error = None
        except Exception as error:
            if str(error) != last_error:
                expected = isinstance(error, Unavailable)
                log.warning("%s is waiting: %s", loop.name, error, exc_info=not expected)
            last_error, pause = str(error), _RETRY_SECONDS
    with suppress(Unavailable):
        loop.finish()
