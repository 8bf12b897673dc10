"""Claims HTTP and Kafka attempts of one cell for this process's sender."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from commands.dispatch.claims import AHEAD, MOST_RUNS, Order
from commands.dispatch.dispatch import Dispatch
from commands.outcomes import Accepted, AttemptReport, Ended, Unsent
from commands.ports import PUSH_LANE
from domain.job.target import QueueTarget, TargetType, type_of
from domain.refusals import Unavailable
from domain.run.attempt import Result
from domain.run.attempting import Holder
from domain.run.token import split_token
from domain.times import SECOND, Duration, Instant
from infra import metrics
from infra.node.forwarder import Forwarder
from infra.node.holding import Holding
from infra.node.recorder import Recorder
from infra.node.store_threads import StoreThreads
from infra.settings import Settings
from infra.targets.sender import Sender

# Runs due within this of each other are claimed together. A release may have to wait for them.
_GATHER: Duration = 120
# A run that found no connection slot rests for so long, which lets a node with room take it.
_REST: Duration = SECOND
# A tenant with so many attempts waiting for a slot gets no more claimed here.
_MOST_WAITING = 500


class Room:
    """The memory that a process has for attempts, in units of a run with a small payload."""

    _SIZE = 80_000
    _UNIT_BYTES = 1024

    def __init__(self) -> None:
        self._used = 0
        self._by_tenant: Counter[str] = Counter()

    def take(self, dispatch: Dispatch, sign: int = 1) -> None:
        units = sign * (1 + len(dispatch.payload) // self._UNIT_BYTES)
        self._used += units
        self._by_tenant[dispatch.tenant] += units
        if not self._by_tenant[dispatch.tenant]:
            del self._by_tenant[dispatch.tenant]

    def free(self, dispatch: Dispatch) -> None:
        self.take(dispatch, -1)

    @property
    def left(self) -> int:
        return self._SIZE - self._used

    @property
    def allows_claiming_ahead(self) -> bool:
        return self.left > self._SIZE // 8

    def over_their_share(self) -> list[str]:
        """No tenant may hold more than is left for the others."""
        if self._used < self.left:
            return []
        return [tenant for tenant, units in self._by_tenant.items() if units >= self.left]


class PushOutlet:
    def __init__(
        self, cell: str, settings: Settings, sender: Sender, room: Room, forwarder: Forwarder
    ) -> None:
        # Those of the other cells. An attempt stays with its outlet when its tenant moves.
        self.others: Sequence[PushOutlet] = ()
        self._sender = sender
        self._room = room
        threads = StoreThreads(settings, cell, 1)
        self._recorder = Recorder(
            threads, lambda: bool(sender.backlog()), partial(forwarder.add, cell)
        )
        self.holding = Holding(cell, settings, self, self._recorder, settings.processes)
        # The sender asks these before each request.
        self.may_send = self.holding.lease.stands
        self.now = self.holding.lease.now
        self._held: dict[str, Dispatch] = {}
        self._lateness: defaultdict[TargetType, list[Duration]] = defaultdict(list)
        self._was_ahead = False

    def wants_runs(self) -> bool:
        return self._room.left > len(self._recorder)

    def has_attempts_out(self) -> bool:
        return any(outlet._held for outlet in (self, *self.others))

    async def claim(self) -> bool:
        self._publish_lateness()
        waiting = [name for name, n in self._sender.backlog().items() if n >= _MOST_WAITING]
        but = [*waiting, *self._room.over_their_share()]
        now, ((due, ahead),) = await self.holding.soonest([(PUSH_LANE, None)], but)
        if not self._room.allows_claiming_ahead or (ahead or 0) > now + AHEAD - _GATHER:
            ahead = None
        if due is None and ahead is None:
            return False
        # With work of both kinds, each gets every other round.
        self._was_ahead = ahead is not None and (due is None or not self._was_ahead)
        holder = Holder(self.holding.lease.name, self.holding.lease.standing_id())
        until = now + AHEAD if self._was_ahead else None
        room = max(min(self._room.left, MOST_RUNS), 1)
        claimed = await self.holding.claim(Order(PUSH_LANE, [(holder, room)], until, but=but))
        dispatches = [dispatch for _, dispatch in claimed.dispatches]
        for other in self.others:
            # A move took these back, and their recalls have not been read yet.
            other.holding.give_back(
                [other._held[h.run_id] for h in dispatches if h.run_id in other._held]
            )
        for dispatch in dispatches:
            self._forget(self._held.get(dispatch.run_id))
            self._held[dispatch.run_id] = dispatch
            self._room.take(dispatch)
        self._sender.prepare(dispatches, self)
        return len(dispatches) + len(claimed.unsettled) > room // 2

    def hand_over(self, dispatches: list[Dispatch], now: Instant) -> None:
        self._sender.send([dispatch.run_id for dispatch in dispatches])

    def drop(self, dispatch: Dispatch) -> None:
        self._sender.drop(dispatch.run_id)
        self._forget(dispatch)

    def cancel(self, token: str) -> None:
        for outlet in (self, *self.others):
            held = outlet._held.get(split_token(token).run_id)
            if held and held.token == token:
                self._sender.cancel(held.run_id)

    def abort(self) -> None:
        self._sender.give_back(self)
        self._sender.abort(self)
        for dispatch in list(self._held.values()):
            self._forget(dispatch)

    def on_absence(self, error: Unavailable) -> None:
        """Requests that are out go on for as long as the lease stands."""

    def begin_drain(self) -> None:
        self.holding.stop_claiming()
        self._sender.give_back(self)

    async def flush(self) -> None:
        await self._recorder.flush()

    def ended(
        self, dispatch: Dispatch, result: Result, started_at: Instant, ended_at: Instant
    ) -> None:
        token, target = split_token(dispatch.token), dispatch.target
        assert not isinstance(target, QueueTarget)
        report: AttemptReport
        if target.await_report and result.outcome == "succeeded":
            report = Accepted(token, result, started_at)
        else:
            report = Ended(token, result, None, started_at, ended_at)
        urgent = dispatch.is_awaited or target.await_report
        self._recorder.add(dispatch.tenant, report, urgent=urgent)
        self._lateness[type_of(target)].append(started_at - dispatch.ready_at)
        self._forget(dispatch)

    def unsent(self, dispatch: Dispatch) -> None:
        rest = _REST if self.now() - dispatch.starts_at > _REST and self.may_send() else 0
        self._recorder.add(dispatch.tenant, Unsent(split_token(dispatch.token), rest), urgent=True)
        self._forget(dispatch)

    def _forget(self, dispatch: Dispatch | None) -> None:
        if dispatch and self._held.get(dispatch.run_id) is dispatch:
            del self._held[dispatch.run_id]
            self._room.free(dispatch)

    def _publish_lateness(self) -> None:
        while self._lateness:
            metrics.observe_lateness(*self._lateness.popitem())
