"""Claims one cell's queue runs for the lease requests that wait at this process."""

from collections import deque
from functools import partial
from time import monotonic
from typing import NamedTuple

from commands.dispatch.claims import MOST_RUNS, Order
from commands.dispatch.dispatch import Dispatch
from domain.refusals import Unavailable
from domain.run.attempting import HANDOVER_SLACK, Holder
from domain.times import SECOND, Duration, Instant
from infra import metrics
from infra.node.forwarder import Forwarder
from infra.node.holding import Holding
from infra.node.recorder import Recorder
from infra.node.store_threads import StoreThreads
from infra.node.waiters import Lane, Waiter, Waiters
from infra.settings import Settings

# A run this late has had its chance with free workers elsewhere, and displaces runs held for later.
_OVERDUE: Duration = 50
# Claiming ahead is for herds. After so small a claim, a lane goes without it for a while.
_FEW, _SECONDS_AFTER_FEW = 50, 0.25
# The longest gap between a herd's hand-overs, and the longest herd.
_SECONDS_IN_A_HERD, _SECONDS_OF_A_HERD = 0.3, 5


class _Errand(NamedTuple):
    lane: Lane
    ready_at: Instant
    is_ahead: bool


class QueueOutlet:
    def __init__(
        self,
        cell: str,
        settings: Settings,
        waiters: Waiters,
        threads: StoreThreads,
        forwarder: Forwarder,
    ) -> None:
        self._cell = cell
        self._waiters = waiters
        recorder = Recorder(threads, lambda: False, partial(forwarder.add, cell))
        self.holding = Holding(cell, settings, self, recorder)
        self._holders: dict[str, Waiter] = {}
        self._errands: deque[_Errand] = deque()
        self._not_ahead_until: dict[Lane, float] = {}
        self._more = False
        # When large hand-overs began to follow each other, and when the last one was.
        self._herd = (0.0, 0.0)

    def wants_runs(self) -> bool:
        return bool(self._waiters)

    def has_attempts_out(self) -> bool:
        """A worker learns of a cancel from its own heartbeat."""
        return False

    def is_serving_a_herd(self) -> bool:
        """A backlog that lasts is not a herd: its reports would never be recorded."""
        began, last = self._herd
        return monotonic() < min(last + _SECONDS_IN_A_HERD, began + _SECONDS_OF_A_HERD)

    async def claim(self) -> bool:
        if not self._errands:
            self._more = False
            await self._look()
        # One claim in a round, so that releases can come between.
        while self._errands:
            errand = self._errands.popleft()
            if takers := self._takers(errand):
                await self._claim_for(takers, errand)
                break
        return self._more or bool(self._errands)

    def hand_over(self, dispatches: list[Dispatch], now: Instant) -> None:
        answers: dict[Waiter, list[Dispatch]] = {}
        unwanted = []
        for dispatch in dispatches:
            waiter = self._holders.get(dispatch.run_id)
            if waiter and not waiter.answer.done() and now - dispatch.starts_at <= HANDOVER_SLACK:
                del self._holders[dispatch.run_id], waiter.held[dispatch.run_id]
                answers.setdefault(waiter, []).append(dispatch)
            else:
                unwanted.append(dispatch)
        self.holding.give_back(unwanted)
        if len(dispatches) > MOST_RUNS // 2:
            (began, last), clock = self._herd, monotonic()
            self._herd = (began if clock < last + _SECONDS_IN_A_HERD else clock), clock
        for waiter, given in answers.items():
            waiter.answer.set_result((given, now))
        metrics.observe_lateness("queue", [now - h.ready_at for hs in answers.values() for h in hs])

    def drop(self, dispatch: Dispatch) -> None:
        waiter = self._holders.get(dispatch.run_id)
        if waiter and waiter.held[dispatch.run_id] is dispatch:
            del self._holders[dispatch.run_id], waiter.held[dispatch.run_id]
            if not waiter.held:
                waiter.cell = None

    def cancel(self, token: str) -> None:
        """A worker learns of it from its own heartbeat."""

    def abort(self) -> None:
        """What workers have is under their own leases."""

    def on_absence(self, error: Unavailable) -> None:
        self._errands.clear()
        for lane in self._waiters.lanes():
            for waiter in self._waiters.in_lane(lane, self._cell):
                waiter.yet_to_look.discard(self._cell)
                if not waiter.yet_to_look and not waiter.heard_from_a_cell:
                    waiter.answer.set_exception(error)

    async def _look(self) -> None:
        waiting = {lane: self._waiters.in_lane(lane, self._cell) for lane in self._waiters.lanes()}
        lanes = [lane for lane, waiters in waiting.items() if waiters]
        if not lanes:
            return
        _, soonest = await self.holding.soonest(lanes)
        clock = monotonic()
        self._not_ahead_until = {k: v for k, v in self._not_ahead_until.items() if v > clock}
        for lane, (due, ahead) in zip(lanes, soonest, strict=True):
            if due is None:
                self._have_looked(waiting[lane])
            else:
                self._errands.append(_Errand(lane, due, False))
            if ahead is not None and lane not in self._not_ahead_until:
                self._errands.append(_Errand(lane, ahead, True))

    def _have_looked(self, waiters: list[Waiter]) -> None:
        clock = monotonic()
        for waiter in waiters:
            waiter.heard_from_a_cell = True
            waiter.yet_to_look.discard(self._cell)
            if clock >= waiter.until and not waiter.yet_to_look and waiter.cell is None:
                waiter.end_empty()

    def _takers(self, errand: _Errand) -> list[Waiter]:
        waiters = self._waiters.in_lane(errand.lane, self._cell)
        free = [waiter for waiter in waiters if waiter.cell is None]
        holding = [waiter for waiter in waiters if waiter.cell == self._cell]
        now = self.holding.lease.now()
        if errand.is_ahead:
            by = monotonic() + (errand.ready_at - now) / SECOND
            with_room = [
                waiter
                for waiter in holding
                if waiter.starts_at == errand.ready_at and len(waiter.held) < waiter.max_runs
            ]
            return with_room + [waiter for waiter in free if waiter.until >= by]
        if free or now - errand.ready_at < _OVERDUE:
            return free
        for_later = [waiter for waiter in holding if (waiter.starts_at or 0) > now + _OVERDUE]
        return sorted(for_later, key=lambda waiter: len(waiter.held))[:1]

    async def _claim_for(self, takers: list[Waiter], errand: _Errand) -> None:
        lease = self.holding.lease.standing_id()
        places, room = [], 0
        for waiter in takers:
            if room < MOST_RUNS:
                most = waiter.max_runs - (len(waiter.held) if errand.is_ahead else 0)
                places.append((Holder(waiter.worker, lease, waiter.lease_for), most))
                room += most
                waiter.cell = self._cell
        queue, tenant = errand.lane
        until = errand.ready_at if errand.is_ahead else None
        try:
            claimed = await self.holding.claim(Order(queue, places, until, tenant))
            self._assign(claimed.dispatches, takers, displace=not errand.is_ahead)
        finally:
            for waiter in takers[: len(places)]:
                if not waiter.held and waiter.cell == self._cell:
                    waiter.cell = None
        count = len(claimed.dispatches) + len(claimed.unsettled)
        if count > min(room, MOST_RUNS) // 2:
            self._more = True
        elif not errand.is_ahead:
            self._have_looked(takers)
        elif count < _FEW:
            self._not_ahead_until[errand.lane] = monotonic() + _SECONDS_AFTER_FEW

    def _assign(
        self, dispatches: list[tuple[int, Dispatch]], takers: list[Waiter], *, displace: bool
    ) -> None:
        if displace and dispatches:
            self.holding.give_back(list(takers[0].held.values()))
        unwanted = []
        for place, dispatch in dispatches:
            waiter = takers[place]
            if waiter.answer.done() or waiter.cell not in (None, self._cell):
                unwanted.append(dispatch)
            else:
                waiter.cell = self._cell
                waiter.held[dispatch.run_id] = dispatch
                self._holders[dispatch.run_id] = waiter
        self.holding.give_back(unwanted)
