"""The attempts that a sender holds, from `prepare` until their listener has heard of their end."""

import logging
from collections import deque
from math import inf
from time import monotonic
from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from domain.job.target import HttpTarget
from domain.run.attempt import Result
from domain.run.echoes import without_echoes
from domain.run.timing import is_expired
from domain.times import SECOND, Instant

log = logging.getLogger(__name__)

# Another node may have room, so a call that has waited this many seconds is given back. It waits
# as long again if calls are ending fast enough to make room for all that wait.
PATIENCE = 3.0

# "waiting" is for a slot; "started" has one, and is connecting; "written" may have been received.
Stage: TypeAlias = Literal["prepared", "waiting", "started", "written", "over"]


class TargetSender(Protocol):
    """The way to one type of target."""

    def enqueue(self, call: "Call") -> None: ...

    def withdraw(self, call: "Call") -> Result | None:
        """Let go of a released call. Gives its result, if the target has said enough for one."""


# Untracked, or the collector would walk a whole herd again and again. No cycle outlives a call.
class Call(Struct, eq=False, gc=False):
    dispatch: Dispatch
    listener: Listener
    route: TargetSender
    stage: Stage = "prepared"
    started_at: Instant = 0
    deadline: float = 0  # on the monotonic clock

    def may_be_written(self) -> bool:
        """Asked just before the write, so a yes is the attempt's start."""
        start_by = self.dispatch.start_by
        may = self.listener.may_send() and not is_expired(start_by, self.listener.now())
        if may and self.dispatch.permit:
            self.listener.starting(self.dispatch)
        return may


class _Release(Struct):
    calls: list[Call]
    give_back_at: float
    ended_before: int | None  # `Calls._ended` at the release; None once the wait was extended


class Calls:
    """Every change of a call's stage, so that each is counted and reported once."""

    def __init__(self) -> None:
        self.by_run: dict[str, Call] = {}
        self.backlog: dict[str, int] = {}
        self._started: set[Call] = set()
        # No call in flight times out before this.
        self._first_deadline = inf
        self._releases: deque[_Release] = deque()
        self._waiting = self._ended = 0

    @property
    def need_sweeping(self) -> bool:
        return bool(self._started or self._releases)

    def release(self, calls: list[Call]) -> None:
        backlog = self.backlog
        self._waiting += len(calls)
        for call in calls:
            call.stage = "waiting"
            tenant = call.dispatch.tenant
            backlog[tenant] = backlog.get(tenant, 0) + 1
            call.route.enqueue(call)
        self._releases.append(_Release(calls, monotonic() + PATIENCE, self._ended))

    def start(self, call: Call, now: float) -> None:
        self._stop_waiting(call)
        call.stage = "started"
        call.started_at = call.listener.now()
        call.deadline = now + call.dispatch.timeout / SECOND
        self._first_deadline = min(self._first_deadline, call.deadline)
        self._started.add(call)

    def end(self, call: Call, result: Result) -> None:
        self.forget(call)
        self._ended += 1
        try:
            if isinstance(target := call.dispatch.target, HttpTarget):
                result = without_echoes(result, target, call.dispatch.payload)
            now = call.listener.now()
            call.listener.ended(call.dispatch, result, call.started_at or now, now)
        except Exception:
            log.exception("Could not report the end of %r", call.dispatch)

    def unsent(self, call: Call) -> None:
        self.forget(call)
        try:
            call.listener.unsent(call.dispatch)
        except Exception:
            log.exception("Could not give back %r", call.dispatch)

    def forget(self, call: Call) -> None:
        if call.stage == "waiting":
            self._stop_waiting(call)
        call.stage = "over"
        self._started.discard(call)
        del self.by_run[call.dispatch.run_id]

    def sweep(self, now: float) -> None:
        """One pass over the calls in flight costs less than a timer for each."""
        if now >= self._first_deadline:
            for call in [call for call in self._started if call.deadline <= now]:
                if call.stage != "over":
                    timed_out = _timed_out(call)
                    self.end(call, call.route.withdraw(call) or timed_out)
            self._first_deadline = min((call.deadline for call in self._started), default=inf)
        if not self.backlog:
            self._releases.clear()
        while self._releases and self._releases[0].give_back_at <= now:
            release = self._releases.popleft()
            ended = 0 if release.ended_before is None else self._ended - release.ended_before
            if ended and ended >= self._waiting:
                self._releases.append(_Release(release.calls, now + PATIENCE, None))
                continue
            for call in release.calls:
                if call.stage == "waiting":
                    call.route.withdraw(call)
                    self.unsent(call)

    def _stop_waiting(self, call: Call) -> None:
        self._waiting -= 1
        tenant = call.dispatch.tenant
        if left := self.backlog[tenant] - 1:
            self.backlog[tenant] = left
        else:
            del self.backlog[tenant]


def _timed_out(call: Call) -> Result:
    written = call.stage == "written"
    missing = "answer" if written else "connection"
    error = f"no {missing} within {call.dispatch.timeout / SECOND:g} s"
    return Result("timed_out", error, unknown=written)
