"""An attempt in a worker's hands, and the time by which its work must have stopped."""

import logging
import math
import time
from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Raw, Struct

from tickwell_client._worker.leased_run import LeasedRun

log = logging.getLogger("tickwell_client")

# How long a handler gets to tidy up, unless its timeout or lease is too short for that.
STOP_WARNING_SECONDS = 3
# For the time that a node's answer took to arrive, and that a kill takes.
_MARGIN_SECONDS = 0.25


class LeasedRunBody(Struct):
    """A run in a node's answer."""

    tenant: str
    run_id: str
    job_id: str
    attempt: int
    scheduled_at: datetime
    deadline: datetime
    payload: Raw
    token: str
    seconds_left: float = math.inf
    delivery: str = "at_least_once"
    overlap: str = "allow"
    trigger: str = "schedule"
    labels: dict[str, str] = {}
    traceparent: str | None = None


class StopReason(NamedTuple):
    """Why a handler was asked to stop, as its report will say."""

    outcome: Literal["cancelled", "timed_out", "lost"]
    error: str | None = None


CANCELLED = StopReason("cancelled")
DRAINED = StopReason("lost", "the worker stopped before the work was done")
_TIMED_OUT = StopReason("timed_out", "the work was not done within the job's timeout")
_LAPSED = StopReason("lost", "no node renewed the worker's lease")
_TAKEN_OVER = StopReason("lost", "the worker's lease ran out")


class ActiveAttempt:
    """Times are by the monotonic clock, so the machine's own date does not matter."""

    def __init__(self, leased: LeasedRunBody, lease_seconds: float) -> None:
        self.token = leased.token
        self.run = LeasedRun(
            tenant=leased.tenant,
            run_id=leased.run_id,
            job_id=leased.job_id,
            attempt=leased.attempt,
            scheduled_at=leased.scheduled_at,
            deadline=leased.deadline,
            payload_json=bytes(leased.payload),
            trigger=leased.trigger,
            labels=leased.labels,
            traceparent=leased.traceparent,
            seconds_left=self._seconds_left,
        )
        self.stopped: StopReason | None = None
        self.interrupt: Callable[[], object] | None = None
        self.is_stale = False
        self._is_repeated = leased.delivery != "at_most_once"
        self._has_successor = self._is_repeated or leased.overlap != "allow"
        self._lease_seconds = lease_seconds
        now, left = time.monotonic(), leased.seconds_left
        self._stop_by = now + left - min(_MARGIN_SECONDS, left / 30)
        self._timeout_warning_at = self._stop_by - min(STOP_WARNING_SECONDS, left / 15)
        self.renew(now)

    def renew(self, sent_at: float) -> None:
        """A node has answered a heartbeat that was sent at that time."""
        lease = self._lease_seconds
        # An attempt that no other worker will get goes on while the nodes are away.
        ends_at = sent_at + lease if self._is_repeated else math.inf
        self._lease_stop_by = ends_at - min(_MARGIN_SECONDS, lease / 30)
        self._lease_warning_at = ends_at - min(STOP_WARNING_SECONDS, lease / 5)

    def mark_stale(self) -> None:
        """A node says that the attempt has ended. Work that another may now be doing stops."""
        self.is_stale = True
        if self._has_successor:
            self.stop(_TAKEN_OVER, within=0)

    def stop_if_due(self) -> float:
        """Asks the handler to stop if its time is nearly up. Gives the seconds until it is."""
        now = time.monotonic()
        if now >= self._timeout_warning_at:
            self.stop(_TIMED_OUT)
        elif now >= self._lease_warning_at:
            self.stop(_LAPSED)
        warning_at = min(self._timeout_warning_at, self._lease_warning_at)
        return math.inf if self.stopped else warning_at - now

    def stop(self, reason: StopReason, within: float = STOP_WARNING_SECONDS) -> None:
        """The first reason and the earliest time stand."""
        self._stop_by = min(self._stop_by, time.monotonic() + within)
        if self.stopped:
            return
        self.stopped = reason
        if reason.error:
            log.warning("Stopping run %s of %s: %s", self.run.run_id, self.run.job_id, reason.error)
        self.run.cancelled.set()
        if self.interrupt:
            self.interrupt()

    def _seconds_left(self) -> float:
        return min(self._stop_by, self._lease_stop_by) - time.monotonic()
