"""A dispatcher's sender, which passes each attempt to the `TargetSender` of its type of target.

It is used from one event loop, and never blocks it. Each dispatched attempt is reported to its
listener once, as ended or as unsent, unless `abort` or `close` discards it. The sender never
repeats a request that the target may have received.
"""

import asyncio
import logging
from collections.abc import Iterable
from time import monotonic
from typing import Any

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from domain.errors import RequestError
from domain.job.target import TargetType, type_of
from domain.run.attempt import Result
from infra.settings import Settings
from infra.targets.calls import Calls
from infra.targets.http.http_sender import HttpSender
from infra.targets.http.slots import slots_within_file_limit
from infra.targets.kafka.kafka_sender import KafkaSender
from infra.targets.target_sender import Call, TargetSender

log = logging.getLogger(__name__)

# Seconds between ticks, while calls are waiting and otherwise. One timer serves every timeout, and
# it stops when there is nothing to watch.
_FAST_TICK, _SLOW_TICK = 0.02, 0.1


class Sender:
    """Implements the dispatch engine's `Sender` port for every type of pushed target."""

    def __init__(self, settings: Settings, slots: int | None = None) -> None:
        """`slots` bounds the HTTP connections. By default the limit on open files does."""
        self._calls = Calls()
        self._http = HttpSender(settings, self._calls, slots or slots_within_file_limit())
        # Every type of target has an entry here, except queues, whose workers ask for their runs.
        self.by_type: dict[TargetType, TargetSender[Any, Any]] = {
            "http": self._http,
            "kafka": KafkaSender(settings, self._calls),
        }
        self._timer: asyncio.TimerHandle | None = None
        self._next_tick = 0.0

    def prepare(self, dispatches: Iterable[Dispatch], listener: Listener) -> None:
        """Makes a call for each attempt. An earlier call of the same run is discarded."""
        by_run = self._calls.by_run
        for dispatch in dispatches:
            if superseded := by_run.get(dispatch.run_id):
                self._discard(superseded)
            by_run[dispatch.run_id] = self._call_for(dispatch, listener)
        self._keep_ticking()

    def dispatch(self, run_ids: Iterable[str]) -> None:
        """Starts to send the prepared attempts of these runs. Other ids are ignored."""
        found = map(self._calls.by_run.get, dict.fromkeys(run_ids))
        prepared = [call for call in found if call and call.state == "prepared"]
        sendable = [call for call in prepared if call.error is None]
        self._calls.dispatch(sendable)
        for sender in self.by_type.values():
            sender.enqueue([call for call in sendable if call.sender is sender])
        for sender in self.by_type.values():
            sender.serve()
        for call in prepared:
            if call.error is not None and call.state == "prepared":
                self._calls.end(call, Result("failed", call.error))
        self._keep_ticking()

    def drop(self, run_id: str) -> None:
        """Forgets an attempt that was prepared and not dispatched."""
        call = self._calls.by_run.get(run_id)
        if call and call.state == "prepared":
            self._discard(call)

    def cancel(self, run_id: str) -> None:
        """Aborts a dispatched attempt, which then ends as cancelled."""
        call = self._calls.by_run.get(run_id)
        if call and call.state != "prepared":
            call.sender.withdraw(call)
            self._calls.end(call, Result("cancelled"))

    def relinquish(self, listener: Listener) -> None:
        """Reports as unsent the listener's attempts that are dispatched and not yet written."""
        for call in self._calls_of(listener):
            if call.state in ("waiting", "started"):
                call.sender.withdraw(call)
                self._calls.unsent(call)

    def abort(self, listener: Listener) -> None:
        """Discards all of the listener's attempts, in any state, and reports none of them."""
        for call in self._calls_of(listener):
            self._discard(call)

    def backlog(self) -> dict[str, int]:
        """Returns how many dispatched attempts wait to start, by tenant."""
        return self._calls.backlog.copy()

    def has_sockets_to_spare(self, share: float = 7 / 8) -> bool:
        """Whether the HTTP calls in flight and those prepared fit in `share` of the slots.

        By default an eighth is left for the runs that are claimed shortly before they are due.
        """
        return self._http.has_sockets_to_spare(share)

    async def close(self) -> None:
        """Discards all attempts without reporting them, and closes all connections."""
        for call in list(self._calls.by_run.values()):
            self._discard(call)
        if self._timer:
            self._timer.cancel()
        for sender in self.by_type.values():
            await sender.close()

    def _call_for(self, dispatch: Dispatch, listener: Listener) -> Call:
        sender = self.by_type[type_of(dispatch.target)]
        try:
            call: Call = sender.prepare(dispatch, dispatch.target, listener)
        except RequestError as error:
            call = Call(dispatch, listener, sender, error=str(error))
        except Exception as unexpected:
            # The exception's message is left out, as it could quote a header's value or a secret.
            message = f"the attempt could not be prepared ({type(unexpected).__name__})"
            log.error("%r: %s", dispatch, message)
            call = Call(dispatch, listener, sender, error=message)
        return call

    def _calls_of(self, listener: Listener) -> list[Call]:
        return [call for call in self._calls.by_run.values() if call.listener is listener]

    def _discard(self, call: Call) -> None:
        if call.state != "prepared":
            call.sender.withdraw(call)
        elif call.error is None:
            call.sender.drop(call)
        self._calls.forget(call)

    def _keep_ticking(self) -> None:
        senders = self.by_type.values()
        if not (self._calls.has_deadlines or any(sender.needs_ticking for sender in senders)):
            return
        pause = _FAST_TICK if self._calls.backlog else _SLOW_TICK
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
            self._calls.enforce_deadlines(now)
            for sender in self.by_type.values():
                sender.tick(now)
        finally:
            self._keep_ticking()
