"""Writes the polls that a web process has noted to one cell, from which the relay takes them."""

import asyncio
import logging
import time
from contextlib import suppress

from commands.dispatch.ports import Clock
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.dispatch.queues.poll_log import INTERVAL_SECONDS, Poll, PollLog
from domain.errors import Unavailable
from infra.postgres import polls
from infra.routing.store_threads import StoreThreads

log = logging.getLogger(__name__)

# New workers gather for this long after a write, so that many of them cost few transactions.
_GATHER_SECONDS = 0.05


class PollRecorder:
    """Records polls in the background, so that no lease request waits for that or fails by it."""

    def __init__(
        self, cell: str, threads: StoreThreads, waiting: LeaseRequests, clock: Clock
    ) -> None:
        self._cell, self._threads, self._waiting, self._clock = cell, threads, waiting, clock
        self._log = PollLog(clock)
        self._has_new_workers = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    def note(self, request: LeaseRequest) -> None:
        if self._log.note(request.subscription, request.worker):
            self._has_new_workers.set()

    def close(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        while True:
            # Intervals follow the wall clock, so that all processes write at about the same time
            # and their polls make one insert in ClickHouse.
            interval_ends = self._clock() + INTERVAL_SECONDS - time.time() % INTERVAL_SECONDS
            while (left := interval_ends - self._clock()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._has_new_workers.wait()
                self._has_new_workers.clear()
                await self._write(self._log.take_new())
            # A request that is still waiting counts as a poll now.
            for request in self._waiting:
                if self._cell in request.cells:
                    self._log.note(request.subscription, request.worker)
            await self._write(self._log.take_all())

    async def _write(self, taken: list[Poll]) -> None:
        if not taken:
            return
        try:
            await self._threads.call(polls.record, taken)
        except Unavailable:
            log.debug("Polls were not recorded, since the cell %s is unavailable", self._cell)
        except Exception:
            log.exception("Polls could not be recorded", extra={"cell": self._cell})
        await asyncio.sleep(_GATHER_SECONDS)
