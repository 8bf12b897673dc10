"""A worker's life: lease, hand over, drain."""

import asyncio
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from tickwell_client._client import Client
from tickwell_client._connections import PollCanceller
from tickwell_client._errors import ApiError, Unavailable
from tickwell_client._worker.active_attempt import DRAINED, STOP_WARNING_SECONDS, ActiveAttempt
from tickwell_client._worker.attempt_tracker import AttemptTracker
from tickwell_client._worker.handlers import Handler, handle, handle_async, is_async

log = logging.getLogger("tickwell_client")

_TICK_SECONDS = 0.2
_PAUSE_SECONDS = 1
# For handlers to stop and be reported once the drain is over. With the default drain it fits the
# 30 s that container platforms allow.
_GRACE_SECONDS = STOP_WARNING_SECONDS + 1.5


class Worker:
    """Calls `handler`, a plain or an async function, for each run of a queue.

    What it returns is the attempt's output, and what it raises fails the attempt.
    """

    def __init__(
        self,
        client: Client,
        queue: str,
        handler: Handler,
        *,
        concurrency: int = 10,
        name: str | None = None,
        lease_seconds: float = 15,
        drain_seconds: float = 25,
    ) -> None:
        if concurrency < 1:
            raise ValueError(f"concurrency is {concurrency}; it must be at least 1")
        self._client, self._queue, self._handler = client, queue, handler
        self._name = name or f"{socket.gethostname()}:{os.getpid()}"
        self._concurrency = concurrency
        self._lease_seconds, self._drain_seconds = lease_seconds, drain_seconds
        self._changed = threading.Condition()
        self._stopped_at: float | None = None

    def run(self) -> None:
        """Work until `stop`, SIGTERM or Ctrl-C, then drain. A second signal cuts that short.

        It outlasts nodes that are away, but raises ApiError if one refuses to lease.
        """
        if is_async(self._handler):
            with self._signals():
                asyncio.run(self.run_async())
            return
        # In another thread, so that a signal never lands in the middle of the bookkeeping.
        with self._signals(), ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(self._work, None).result()
            finally:
                self.stop()

    async def run_async(self) -> None:
        """Work inside your event loop, where an async handler then runs.

        Signals are left to your program: to drain, call `stop` or cancel this task.
        """
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1) as thread:
            work = loop.run_in_executor(
                thread, self._work, loop if is_async(self._handler) else None
            )
            cancellation = None
            while not work.done():
                try:
                    await asyncio.wait([work])
                except asyncio.CancelledError as error:
                    cancellation = error
                    self._ask_to_stop()
            work.result()
            if cancellation:
                raise cancellation

    def stop(self) -> None:
        """Lease no more, and let `run` return once it has drained. Any thread may call it."""
        with self._changed:
            self._stopped_at = self._stopped_at or time.monotonic()
            self._changed.notify_all()

    def _ask_to_stop(self, *_: object) -> None:
        # A wrapper such as `timeout` signals both the process and its group: that is one request.
        if self._stopped_at and time.monotonic() - self._stopped_at > 1:
            self._drain_seconds = 0
        self.stop()

    @contextmanager
    def _signals(self) -> Iterator[None]:
        ours = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if ours else ()
        before = {number: signal.signal(number, self._ask_to_stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _work(self, loop: asyncio.AbstractEventLoop | None) -> None:
        tracker = AttemptTracker(
            self._client, self._concurrency, self._lease_seconds, self._changed
        )
        canceller = PollCanceller()
        leasing: Future[None] = Future()

        def lease() -> None:
            try:
                self._lease(tracker, canceller, loop)
                leasing.set_result(None)
            except BaseException as error:
                leasing.set_exception(error)
            self.stop()

        def wait_until(condition: Callable[[], object]) -> None:
            with self._changed:
                while not condition():
                    self._changed.wait(_TICK_SECONDS)

        def drained_or_past(grace: float) -> bool:
            waited = time.monotonic() - (self._stopped_at or 0)
            return (leasing.done() and tracker.is_empty) or waited > grace

        threading.Thread(target=lease, name="tickwell-leases", daemon=True).start()
        wait_until(lambda: self._stopped_at)
        canceller.cancel()
        if not tracker.is_empty:
            log.info("Finishing the runs in progress, for up to %g s", self._drain_seconds)
        wait_until(lambda: drained_or_past(self._drain_seconds))
        tracker.stop_all(DRAINED)
        given_up_after = time.monotonic() - (self._stopped_at or 0)
        wait_until(lambda: drained_or_past(given_up_after + _GRACE_SECONDS))
        tracker.close()
        if leasing.done():
            leasing.result()

    def _lease(
        self,
        tracker: AttemptTracker,
        canceller: PollCanceller,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        is_unavailable = False
        while True:
            reports = tracker.await_capacity(
                lambda: self._stopped_at, take_reports=not is_unavailable
            )
            if self._stopped_at and not reports:
                return
            try:
                for attempt in tracker.lease(self._queue, self._name, reports, canceller):
                    self._start(tracker, attempt, loop)
                is_unavailable = False
            except (Unavailable, ApiError) as error:
                if isinstance(error, ApiError) and error.status < 500:
                    raise
                if not (is_unavailable or self._stopped_at):
                    log.warning("Cannot lease runs, and will keep trying: %s", error)
                is_unavailable = True
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped_at, _PAUSE_SECONDS)

    def _start(
        self,
        tracker: AttemptTracker,
        attempt: ActiveAttempt,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        async def in_loop() -> None:
            tracker.end(attempt, await handle_async(self._handler, attempt))

        def in_thread() -> None:
            tracker.end(attempt, handle(self._handler, attempt))

        if loop:
            asyncio.run_coroutine_threadsafe(in_loop(), loop)
        else:
            # A daemon, so that a handler that never stops cannot keep the process alive.
            threading.Thread(target=in_thread, name="tickwell-handler", daemon=True).start()
