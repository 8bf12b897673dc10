"""Decides when a process claims, dispatches and reads its recalls in one cell."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import Protocol

from commands.dispatch.claiming.claims import LeaseLost
from commands.dispatch.held_claims import HeldClaims
from commands.dispatch.ports import Clock
from commands.store_outage import StoreOutageLog
from domain.errors import Unavailable
from domain.times import SECOND

log = logging.getLogger(__name__)

# The times below are in seconds.
POLL = 0.025
# A poll costs a millisecond of CPU, so a process that has long had no claim polls less often.
_IDLE_POLL, _SLOWEST_POLL, _IDLE_AFTER = 0.1, 0.3, 10
_BETWEEN_RECALL_CHECKS = 0.2
_RETRY = 0.1
# Each dispatch costs a commit, so dispatches are spaced out, and more so when commits are slow.
_MAX_GAP = 0.06
# No claim begins just before a herd of this many runs, since it would take CPU from sending them.
_HERD_SIZE = 200
_BEFORE_A_HERD = 0.08


class Delivery(Protocol):
    """Decides which runs to claim: either for a sender, or for the workers that are waiting."""

    held: HeldClaims
    # The least number of seconds between two dispatches, except for a herd.
    min_dispatch_gap: float

    def wants_runs(self) -> bool:
        """Whether it could take any more runs now."""

    def has_attempts_out(self) -> bool:
        """Whether this process is carrying out attempts, and so must look out for cancels."""

    async def claim_round(self) -> bool:
        """Polls for runs and claims some. Returns whether another round should follow at once."""

    def on_claim_error(self, error: Exception) -> None:
        """Recovers after a round has failed, or after the lease could not be taken or kept."""


class Monitor(Protocol):
    """Is told the result of each step of a loop, so that the node knows if one keeps failing."""

    def succeeded(self, name: str) -> None: ...
    def failed(self, name: str, error: Exception) -> None: ...


class ClaimLoop:
    """Runs claims and dispatches as two concurrent loops, so that no dispatch waits for a claim."""

    def __init__(
        self, cell: str, clock: Clock, delivery: Delivery, monitor: Monitor, pollers: int = 1
    ) -> None:
        """`pollers` is how many of the node's processes look for the same runs."""
        self._idle_poll = min(_IDLE_POLL * pollers, _SLOWEST_POLL)
        self._clock = clock
        self._delivery = delivery
        self._monitor = monitor
        self._held = delivery.held
        self._outage = StoreOutageLog(cell)
        self._dispatched_at = self._checked_recalls_at = self._busy_at = -inf
        # A moving average of the seconds that a dispatch takes.
        self._dispatch_seconds = 0.0
        self._wake_claims, self._wake_dispatch = asyncio.Event(), asyncio.Event()
        self._is_running = True

    async def run(self) -> None:
        """Claims, dispatches and records outcomes until `stop` is called."""
        background = [
            asyncio.create_task(self._held.recorder.run()),
            asyncio.create_task(self._watch_lease()),
        ]
        try:
            await asyncio.gather(
                self._repeat(
                    "claims", self._claim, self._wake_claims, self._delivery.on_claim_error
                ),
                self._repeat(
                    "dispatches", self._dispatch, self._wake_dispatch, self._on_dispatch_error
                ),
            )
            with suppress(Unavailable):
                await self._held.end_lease()
        finally:
            for task in background:
                task.cancel()

    def wake(self) -> None:
        """Starts the next round of claims at once, without waiting for the next poll."""
        self._wake_claims.set()

    def stop(self) -> None:
        """Makes `run` end the process's lease and return."""
        self._is_running = False
        self._wake_claims.set()
        self._wake_dispatch.set()

    async def _repeat(
        self,
        name: str,
        step: Callable[[], Awaitable[float]],
        wake: asyncio.Event,
        on_error: Callable[[Exception], None],
    ) -> None:
        """Repeats `step` until the loop is stopped. It returns the seconds to pause after it."""
        loop = asyncio.get_running_loop()
        while self._is_running:
            wake.clear()
            try:
                pause = await step()
                self._monitor.succeeded(name)
            except Exception as error:
                self._monitor.failed(name, error)
                on_error(error)
                pause = self._pause_after(error)
            if pause > 0:
                timer = loop.call_later(pause, wake.set)
                await wake.wait()
                timer.cancel()

    async def _claim(self) -> float:
        held = self._held
        if held.permits:
            self._busy_at = self._clock()
            await held.permits.report_if_due()
        if not (held.is_claiming and held.lease.is_live() and self._delivery.wants_runs()):
            return _BETWEEN_RECALL_CHECKS
        seconds, count = self._next_start()
        if count >= _HERD_SIZE and seconds < _BEFORE_A_HERD:
            return max(seconds, 0.002)
        first = held.timeline.next()
        more = await self._delivery.claim_round()
        self._outage.end()
        if held.timeline.next() != first:
            self._wake_dispatch.set()
        if held.timeline:
            self._busy_at = self._clock()
        if more:
            return 0
        if self._clock() >= self._busy_at + _IDLE_AFTER:
            return self._idle_poll
        # On a machine that is short of CPU, fewer and larger claims cost less.
        return min(max(POLL, 4 * self._dispatch_seconds), _IDLE_POLL)

    async def _dispatch(self) -> float:
        held, clock = self._held, self._clock()
        if not held.lease.is_live():
            await held.take_lease()
            self._outage.end()
            self.wake()
        elif self._seconds_to_dispatch() <= 0:
            self._dispatched_at = self._checked_recalls_at = clock
            await held.dispatch_due()
            self._dispatch_seconds += (self._clock() - clock - self._dispatch_seconds) / 10
            self._outage.end()
        elif self._seconds_to_recall_check() <= 0:
            self._checked_recalls_at = clock
            await held.check_recalls()
        return min(self._seconds_to_dispatch(), self._seconds_to_recall_check())

    def _seconds_to_dispatch(self) -> float:
        seconds, count = self._next_start()
        if count < _HERD_SIZE:
            gap = min(max(4 * self._dispatch_seconds, self._delivery.min_dispatch_gap), _MAX_GAP)
            seconds = max(seconds, self._dispatched_at + gap - self._clock())
        return min(seconds, self._held.lease.seconds_to_renewal())

    def _seconds_to_recall_check(self) -> float:
        if not self._delivery.has_attempts_out():
            # Checks can become necessary at any time, when an attempt's tenant moves to this cell.
            return 2 * _BETWEEN_RECALL_CHECKS
        return self._checked_recalls_at + _BETWEEN_RECALL_CHECKS - self._clock()

    def _next_start(self) -> tuple[float, int]:
        """Returns the seconds until the next claimed attempts start, and their number."""
        starts_at, count = self._held.timeline.next() or (inf, 0)
        return (starts_at - self._held.lease.now()) / SECOND, count

    def _on_dispatch_error(self, error: Exception) -> None:
        if not self._held.lease.is_live():
            # No claim is tried without a lease, so the delivery would not hear of the outage.
            self._delivery.on_claim_error(error)

    def _pause_after(self, error: Exception) -> float:
        if isinstance(error, LeaseLost):
            self._wake_dispatch.set()
            return POLL
        if isinstance(error, Unavailable):
            self._outage.note(error)
            return _RETRY
        log.error("claiming or dispatching failed", exc_info=error)
        return 5 * _RETRY

    async def _watch_lease(self) -> None:
        """Abandons the claims when the lease expires, even if both loops hang on a connection."""
        lease = self._held.lease
        while True:
            if not lease.is_live():
                self._held.abandon()
            await asyncio.sleep(lease.seconds_left() if lease.is_live() else _RETRY)
