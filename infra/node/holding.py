"""One process's claims in one cell: claim ahead, release on time.

Claims and releases take turns in one loop. So whatever a release's mark covers is in memory here,
and is either handed on or given back.
"""

import asyncio
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Protocol

from commands.dispatch import claims
from commands.dispatch.claims import Claimed, LeaseLost, Order
from commands.dispatch.dispatch import Dispatch
from commands.duties.reaper import settle_runs
from commands.outcomes import Unsent
from commands.ports import Recall, Soonest, Store
from domain.refusals import Unavailable
from domain.run.token import split_token
from domain.times import SECOND, Instant
from infra.node.absence import Absence
from infra.node.own_lease import OwnLease
from infra.node.recorder import Recorder
from infra.node.store_threads import StoreThreads
from infra.node.timeline import Timeline
from infra.settings import Settings

log = logging.getLogger(__name__)

# All in seconds.
_POLL = 0.025
# A poll costs a millisecond of CPU, so a process that has long found nothing slows down.
_IDLE_POLL, _SLOWEST_POLL, _IDLE_AFTER = 0.1, 0.3, 10
_BETWEEN_RELEASES = 0.015
_BETWEEN_RECALLS = 0.2
_RETRY = 0.1
# No claim begins so shortly before so many runs start.
_HERD, _BEFORE_A_HERD = 200, 0.08


class Outlet(Protocol):
    """Where claimed attempts go: a node's sender, or the workers that wait at it."""

    def wants_runs(self) -> bool: ...
    def has_attempts_out(self) -> bool: ...
    async def claim(self) -> bool:
        """One round. True if more may be waiting."""

    def hand_over(self, dispatches: list[Dispatch], now: Instant) -> None: ...
    def drop(self, dispatch: Dispatch) -> None:
        """It was claimed, and will not be handed over."""

    def cancel(self, token: str) -> None: ...
    def abort(self) -> None:
        """The lease is gone, and others may take over what was handed over under it."""

    def on_absence(self, error: Unavailable) -> None: ...


class Holding:
    def __init__(
        self, cell: str, settings: Settings, outlet: Outlet, recorder: Recorder, pollers: int = 1
    ) -> None:
        """`pollers` is how many of the node's processes look for the same runs."""
        self._idle_poll = min(_IDLE_POLL * pollers, _SLOWEST_POLL)
        self._threads = StoreThreads(settings, cell, 1)
        self.lease = OwnLease(self._threads, settings, self._abandon)
        self._outlet = outlet
        self._recorder = recorder
        self._absence = Absence(cell)
        self._timeline = Timeline()
        self._seen: set[int] = set()
        self._released_at = self._recalled_at = self._claimed_at = 0.0
        self._wake = asyncio.Event()
        self._claiming = self._running = True

    async def run(self) -> None:
        while self._running:
            self._wake.clear()
            pause = await self._round_or_recover()
            if pause > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._wake.wait()
        with suppress(Unavailable):
            await self._recorder.flush()
            await self.lease.end()
        self._threads.close()

    def wake(self) -> None:
        self._wake.set()

    def stop_claiming(self) -> None:
        self._claiming = False
        self.give_back(self._timeline.all())

    def stop(self) -> None:
        """`run` ends the lease and returns."""
        self._running = False
        self.wake()

    async def soonest(
        self, lanes: Sequence[tuple[str, str | None]], but: Collection[str] = ()
    ) -> tuple[Instant, list[Soonest]]:
        return await self._threads.call(_soonest, lanes, but)

    async def claim(self, order: Order) -> Claimed:
        claimed, self._claimed_at = Claimed(), monotonic()
        try:
            await self._threads.call(claims.claim, order, claimed)
            if claimed.unsettled:
                await self._threads.call(settle_runs, claimed.unsettled)
            self.lease.standing_id()
        except Exception:
            # The commit may have gone through. Giving back waits for it, and then knows.
            self._say_unsent(dispatch for _, dispatch in claimed.dispatches)
            raise
        if not self._claiming:
            self._say_unsent(dispatch for _, dispatch in claimed.dispatches)
            return Claimed()
        for _, dispatch in claimed.dispatches:
            # It was taken back and claimed again before its recall was read.
            if former := self._timeline.get(dispatch.run_id):
                self._drop(former)
        self._timeline.add(dispatch for _, dispatch in claimed.dispatches)
        return claimed

    def give_back(self, dispatches: Collection[Dispatch]) -> None:
        for dispatch in dispatches:
            self._drop(dispatch)
        self._say_unsent(dispatches)

    async def _round_or_recover(self) -> float:
        """Gives the pause before the next round."""
        try:
            more = await self._round()
        except LeaseLost:
            self.lease.lapse()
            return 0
        except Unavailable as error:
            self._absence.note(error)
            self._outlet.on_absence(error)
            return _RETRY
        except Exception:
            log.exception("a round of claims failed")
            return 5 * _RETRY
        self._absence.end()
        return 0 if more else self._pause()

    async def _round(self) -> bool:
        if not self.lease.stands():
            self.lease.lapse()
            await self._threads.call(_reach)
            # What is known of the old lease's attempts is stored before anyone takes them over.
            await self._recorder.flush()
            await self.lease.take()
        if self._seconds_to_next()[0] <= 0 or self.lease.seconds_to_renewal() <= 0:
            await self._release()
        elif self._outlet.has_attempts_out() and monotonic() > self._recalled_at + _BETWEEN_RECALLS:
            self._heed(await self.lease.recalls())
        seconds, count = self._seconds_to_next()
        if count >= _HERD and seconds < _BEFORE_A_HERD:
            return False
        return self._claiming and self._outlet.wants_runs() and await self._outlet.claim()

    async def _release(self) -> None:
        self._released_at = monotonic()
        release = await self.lease.release(tuple(self._seen))
        self._seen.clear()
        self._heed(release.recalls)
        due = self._timeline.take_until(release.now)
        if expired := [h for h in due if h.start_by is not None and release.now > h.start_by]:
            self.give_back(expired)
            due = [h for h in due if h.start_by is None or release.now <= h.start_by]
        if due:
            self._outlet.hand_over(due, release.now)

    def _heed(self, recalls: Mapping[int, Recall]) -> None:
        self._recalled_at = monotonic()
        for id in recalls.keys() - self._seen:
            recall = recalls[id]
            held = self._timeline.get(split_token(recall.token).run_id)
            if held is None or held.token != recall.token:
                self._outlet.cancel(recall.token)
            elif recall.reason == "cancel":
                self.give_back([held])
            else:
                self._drop(held)
        self._seen.update(recalls)

    def _pause(self) -> float:
        seconds, count = self._seconds_to_next()
        if count < _HERD:
            seconds = max(seconds, self._released_at + _BETWEEN_RELEASES - monotonic())
        poll = _POLL if monotonic() < self._claimed_at + _IDLE_AFTER else self._idle_poll
        if not (self._claiming and self._outlet.wants_runs()):
            poll = _BETWEEN_RECALLS
        return min(seconds, poll, self.lease.seconds_to_renewal())

    def _seconds_to_next(self) -> tuple[float, int]:
        starts_at, count = self._timeline.next() or (inf, 0)
        return (starts_at - self.lease.now()) / SECOND, count

    def _abandon(self) -> None:
        log.warning("this process's lease ran out; it lets go of its attempts")
        self._seen.clear()
        self.give_back(self._timeline.all())
        self._outlet.abort()

    def _drop(self, dispatch: Dispatch) -> None:
        self._timeline.remove(dispatch)
        self._outlet.drop(dispatch)

    def _say_unsent(self, dispatches: Iterable[Dispatch]) -> None:
        for dispatch in dispatches:
            word = Unsent(split_token(dispatch.token))
            self._recorder.add(dispatch.tenant, word, urgent=True)


def _soonest(
    store: Store, lanes: Sequence[tuple[str, str | None]], but: Collection[str]
) -> tuple[Instant, list[Soonest]]:
    with store.session() as session:
        return session.heads.soonest(lanes, claims.AHEAD, but)


def _reach(store: Store) -> None:
    with store.session() as session:
        session.present()
