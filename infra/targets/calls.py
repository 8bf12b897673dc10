"""Tracks the state and the deadlines of every call in a process, for all types of target."""

import logging
from collections import deque
from math import inf
from time import monotonic

from msgspec import Struct

from domain.run.attempt import Result
from domain.times import SECOND
from infra.targets.target_sender import Call

log = logging.getLogger(__name__)

# A call that has waited this many seconds to start is relinquished, since another node may be less
# busy. It waits as long again if calls are ending fast enough for all the waiting ones to start.
MAX_WAIT = 3.0


class _Batch(Struct):
    """Calls that were dispatched together, and so have waited equally long."""

    calls: list[Call]
    relinquish_at: float
    # The count of ended calls when these were dispatched. It is None once their wait was extended.
    ended_before: int | None


class Calls:
    """Moves calls from state to state, so that each is counted once and its end reported once."""

    def __init__(self) -> None:
        self.by_run: dict[str, Call] = {}
        # How many calls are waiting, by tenant.
        self.backlog: dict[str, int] = {}
        self._started: set[Call] = set()
        # No call in flight times out before this.
        self._first_deadline = inf
        self._batches: deque[_Batch] = deque()
        self._waiting = self._ended = 0

    @property
    def has_deadlines(self) -> bool:
        """Whether `enforce_deadlines` still has anything to watch."""
        return bool(self._started or self._batches)

    def dispatch(self, calls: list[Call]) -> None:
        """Makes prepared calls wait for their start, for up to `MAX_WAIT` seconds."""
        backlog = self.backlog
        self._waiting += len(calls)
        for call in calls:
            call.state = "waiting"
            tenant = call.dispatch.tenant
            backlog[tenant] = backlog.get(tenant, 0) + 1
        self._batches.append(_Batch(calls, monotonic() + MAX_WAIT, self._ended))

    def start(self, call: Call, now: float) -> None:
        """Starts a waiting call's timeout. `now` is on the monotonic clock."""
        self._stop_waiting(call)
        call.state = "started"
        call.started_at = call.listener.now()
        call.deadline = deadline = now + call.dispatch.timeout / SECOND
        if deadline < self._first_deadline:
            self._first_deadline = deadline
        self._started.add(call)

    def end(self, call: Call, result: Result) -> None:
        """Forgets a call, and reports its result with the request's secrets masked."""
        self.forget(call)
        self._ended += 1
        try:
            result = call.sender.mask_secrets(result, call.dispatch.target, call.dispatch.payload)
            now = call.listener.now()
            call.listener.ended(call.dispatch, result, call.started_at or now, now)
        except Exception:
            log.exception("Could not report the end of %r", call.dispatch)

    def unsent(self, call: Call) -> None:
        """Forgets a call, and reports that its target has received nothing."""
        self.forget(call)
        try:
            call.listener.unsent(call.dispatch)
        except Exception:
            log.exception("Could not relinquish %r", call.dispatch)

    def forget(self, call: Call) -> None:
        """Forgets a call without reporting it."""
        if call.state == "waiting":
            self._stop_waiting(call)
        call.state = "over"
        self._started.discard(call)
        del self.by_run[call.dispatch.run_id]

    def enforce_deadlines(self, now: float) -> None:
        """Ends the calls that have timed out, and relinquishes those that have waited too long.

        One pass over the calls in flight costs less than a timer for each.
        """
        if now >= self._first_deadline:
            for call in [call for call in self._started if call.deadline <= now]:
                if call.state != "over":
                    timed_out = _timed_out(call)
                    self.end(call, call.sender.withdraw(call) or timed_out)
            self._first_deadline = min((call.deadline for call in self._started), default=inf)
        if not self.backlog:
            self._batches.clear()
        while self._batches and self._batches[0].relinquish_at <= now:
            batch = self._batches.popleft()
            ended = 0 if batch.ended_before is None else self._ended - batch.ended_before
            if ended and ended >= self._waiting:
                self._batches.append(_Batch(batch.calls, now + MAX_WAIT, None))
                continue
            for call in batch.calls:
                if call.state == "waiting":
                    call.sender.withdraw(call)
                    self.unsent(call)

    def _stop_waiting(self, call: Call) -> None:
        self._waiting -= 1
        tenant = call.dispatch.tenant
        if left := self.backlog[tenant] - 1:
            self.backlog[tenant] = left
        else:
            del self.backlog[tenant]


def _timed_out(call: Call) -> Result:
    written = call.state == "written"
    missing = "answer" if written else "connection"
    error = f"no {missing} within {call.dispatch.timeout / SECOND:g} s"
    return Result("timed_out", error, unknown=written)
