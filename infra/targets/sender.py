"""Sends attempts to HTTP and Kafka targets. It is used from one asyncio loop, and never blocks it.

Each released attempt is reported to its listener once, as ended or as unsent, unless `abort` or
`close` takes it. Nothing that may have been received is sent again from here.
"""

import asyncio
import logging
from collections.abc import Iterable
from time import monotonic

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from domain.errors import RequestError
from domain.job.target import HttpTarget, KafkaTarget
from domain.run.attempt import Result
from infra.settings import Settings
from infra.targets.calls import Call, Calls
from infra.targets.http.host import HttpCall
from infra.targets.http.http_sender import HttpSender
from infra.targets.http.slots import slots_within_file_limit
from infra.targets.kafka.kafka_sender import KafkaSender

log = logging.getLogger(__name__)

# Seconds. One timer serves every timeout, and stops when there is nothing to watch.
_BRISK_TICK = 0.02  # while calls wait for a slot
_CALM_TICK = 0.1


class Sender:
    def __init__(self, settings: Settings, slots: int | None = None) -> None:
        """`slots` bounds the HTTP connections; by default the limit on open files does."""
        self._calls = Calls()
        self._http = HttpSender(settings, self._calls, slots or slots_within_file_limit())
        self._kafka = KafkaSender(settings, self._calls)
        self._nowhere = _Nowhere(self._calls)
        self._timer: asyncio.TimerHandle | None = None
        self._next_tick = 0.0

    def prepare(self, dispatches: Iterable[Dispatch], listener: Listener) -> None:
        """Do all but send. An attempt still held for the same run is closed, silently."""
        by_run = self._calls.by_run
        for dispatch in dispatches:
            if superseded := by_run.get(dispatch.run_id):
                self._silence(superseded)
            by_run[dispatch.run_id] = self._call_for(dispatch, listener)
        self._http.open_early()
        self._keep_ticking()

    def dispatch(self, run_ids: Iterable[str]) -> None:
        """Release prepared attempts. Other ids are passed over."""
        found = map(self._calls.by_run.get, dict.fromkeys(run_ids))
        self._calls.release([call for call in found if call and call.stage == "prepared"])
        self._http.serve()
        self._kafka.serve()
        self._nowhere.serve()
        self._keep_ticking()

    def drop(self, run_id: str) -> None:
        """Forget an attempt that was prepared and never released."""
        call = self._calls.by_run.get(run_id)
        if call and call.stage == "prepared":
            self._silence(call)

    def cancel(self, run_id: str) -> None:
        """Abort a released attempt, which ends as cancelled."""
        call = self._calls.by_run.get(run_id)
        if call and call.stage != "prepared":
            call.route.withdraw(call)
            self._calls.end(call, Result("cancelled"))

    def relinquish(self, listener: Listener) -> None:
        """Report as unsent all that this listener has released and that is not yet written."""
        for call in self._calls_of(listener):
            if call.stage in ("waiting", "started"):
                call.route.withdraw(call)
                self._calls.unsent(call)

    def abort(self, listener: Listener) -> None:
        """Close all of this listener's attempts, prepared ones too, and report none."""
        for call in self._calls_of(listener):
            self._silence(call)

    def backlog(self) -> dict[str, int]:
        """By tenant, how many released attempts wait for a slot."""
        return self._calls.backlog.copy()

    def has_sockets_to_spare(self, share: float = 7 / 8) -> bool:
        """Whether the calls in flight and the busiest prepared seconds fit in `share` of the slots.

        By default an eighth is left for the runs that are claimed shortly before they are due.
        """
        return self._http.has_sockets_to_spare(share)

    async def close(self) -> None:
        for call in list(self._calls.by_run.values()):
            self._silence(call)
        if self._timer:
            self._timer.cancel()
        await self._http.close()
        await self._kafka.close()

    def _call_for(self, dispatch: Dispatch, listener: Listener) -> Call:
        target = dispatch.target
        try:
            if isinstance(target, HttpTarget):
                return self._http.prepare(dispatch, target, listener)
            assert isinstance(target, KafkaTarget)
            return self._kafka.prepare(dispatch, target, listener)
        except RequestError as refusal:
            error = str(refusal)
        except Exception as unexpected:
            # Its message could quote a header's value or a secret.
            error = f"the attempt could not be prepared ({type(unexpected).__name__})"
            log.error("%r: %s", dispatch, error)
        return _Doomed(dispatch, listener, self._nowhere, error=error)

    def _calls_of(self, listener: Listener) -> list[Call]:
        return [call for call in self._calls.by_run.values() if call.listener is listener]

    def _silence(self, call: Call) -> None:
        if call.stage != "prepared":
            call.route.withdraw(call)
        elif isinstance(call, HttpCall):
            self._http.drop(call)
        self._calls.forget(call)

    def _keep_ticking(self) -> None:
        if not (self._calls.need_sweeping or self._http.needs_ticking):
            return
        pause = _BRISK_TICK if self._calls.backlog else _CALM_TICK
        due = monotonic() + pause
        if self._timer:
            if self._next_tick <= due:
                return
            self._timer.cancel()
        self._next_tick = due
        self._timer = asyncio.get_running_loop().call_later(pause, self._tick)

    def _tick(self) -> None:
        self._timer = None
        try:
            now = monotonic()
            self._calls.sweep(now)
            self._http.tick(now)
            self._kafka.serve()
        finally:
            self._keep_ticking()


class _Doomed(Call, kw_only=True, eq=False, gc=False):
    error: str


class _Nowhere:
    """The route of attempts that cannot be sent. They fail when released, and not before."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._released: list[_Doomed] = []

    def enqueue(self, call: Call) -> None:
        assert isinstance(call, _Doomed)
        self._released.append(call)

    def withdraw(self, call: Call) -> None:
        """`serve` passes over what has ended."""

    def serve(self) -> None:
        released, self._released = self._released, []
        for call in released:
            if call.stage == "waiting":
                self._calls.end(call, Result("failed", call.error))
