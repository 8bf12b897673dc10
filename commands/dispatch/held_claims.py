"""The claims that one process holds in one cell, from the claim until each is sent or given back.

A claim is sent only after a renewal of the lease has moved the lease's mark past its start, and the
recalls have then been read. Whoever takes a claim back checks the mark and leaves a recall, so a
claim is either taken back or sent, and never both.
"""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from commands.dispatch.claiming import claims
from commands.dispatch.claiming.claims import Claimed, ClaimRequest, LeaseLost
from commands.dispatch.claiming.permits import PermitReporter
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Cell, Process
from commands.dispatch.process_lease import ProcessLease
from commands.dispatch.recorder import OutcomeRecorder
from commands.dispatch.timeline import Timeline
from commands.duties.reaper import reconcile_runs
from commands.ports import Recall, Store
from commands.runs.outcomes import Unsent
from domain.run.timing import is_expired
from domain.run.token import split_token
from domain.times import Instant

log = logging.getLogger(__name__)


class Destination(Protocol):
    """Where claimed attempts go: a dispatcher's sender, or the workers that wait at a process."""

    def deliver(self, dispatches: list[Dispatch], now: Instant) -> None: ...
    def drop(self, dispatch: Dispatch) -> None:
        """It was claimed, and will not be delivered."""

    def cancel(self, token: str) -> None:
        """Stop the attempt with this token, if it was delivered and can be stopped."""

    def abort(self) -> None:
        """The lease is gone, and others may take over what was delivered under it."""


class HeldClaims:
    def __init__(
        self, cell: Cell, process: Process, destination: Destination, recorder: OutcomeRecorder
    ) -> None:
        self.lease = ProcessLease(cell.renewals, process)
        self.recorder = recorder
        self.permits = PermitReporter(cell.claims, process.clock)
        self.timeline = Timeline()
        self.is_claiming = True
        self._cell = cell
        self._destination = destination
        self._seen_recalls: set[int] = set()
        # Their tokens, while a claim is in progress: it may be recalled before its result is here.
        self._early_recalls: set[str] | None = None
        self._is_abandoned = True

    async def take_lease(self) -> None:
        self.abandon()
        await self._cell.renewals.call(_check_reachable)
        # What is known of the former lease's attempts is stored before anyone takes them over.
        await self.recorder.flush()
        await self.lease.take()
        self._is_abandoned = False

    async def claim(self, request: ClaimRequest) -> Claimed:
        """One at a time. The caller must note the result before it awaits anything else."""
        claimed = Claimed()
        recalls: set[str] = set()
        self._early_recalls = recalls
        try:
            await self._cell.claims.call(claims.claim, request, claimed)
            if claimed.unreconciled:
                await self._cell.claims.call(reconcile_runs, claimed.unreconciled)
            if self.lease.live_id() != request.lease:
                raise LeaseLost
        except Exception:
            # The commit may have gone through. Giving back waits for it, and then knows.
            self._report_unsent(dispatch for _, dispatch in claimed.dispatches)
            raise
        finally:
            self._early_recalls = None
        if recalls or not self.is_claiming:
            unwanted = {d.token: d for _, d in claimed.dispatches}
            if self.is_claiming:
                unwanted = {token: d for token, d in unwanted.items() if token in recalls}
            self._report_unsent(unwanted.values())
            claimed.dispatches = [p for p in claimed.dispatches if p[1].token not in unwanted]
        for _, dispatch in claimed.dispatches:
            # It was taken back and claimed again before its recall was read.
            if former := self.timeline.get(dispatch.run_id):
                self._drop(former)
        self.timeline.add(dispatch for _, dispatch in claimed.dispatches)
        return claimed

    async def dispatch_due(self) -> None:
        """Renew the lease, and deliver the claims whose time has come."""
        renewal = await self.lease.renew(tuple(self._seen_recalls))
        self._seen_recalls.clear()
        self._obey(renewal.recalls)
        now = renewal.now
        due = self.timeline.take_until(now)
        if expired := [each for each in due if is_expired(each.start_by, now)]:
            self.relinquish(expired)
            due = [each for each in due if not is_expired(each.start_by, now)]
        if due:
            self._destination.deliver(due, now)

    async def check_recalls(self) -> None:
        self._obey(await self.lease.recalls())

    def relinquish(self, dispatches: Collection[Dispatch]) -> None:
        """Undo claims that were not sent. They use no attempt, and anyone may claim them again."""
        for dispatch in dispatches:
            self._drop(dispatch)
        self._report_unsent(dispatches)

    def stop_claiming(self) -> None:
        self.is_claiming = False
        self.relinquish(sorted(self.timeline.all(), key=lambda dispatch: dispatch.starts_at))

    def abandon(self) -> None:
        """Let go of everything that is held under a lease that has run out."""
        self.lease.give_up()
        if not self._is_abandoned:
            log.warning("this process's lease ran out; it lets go of its attempts")
            self._is_abandoned = True
            self._seen_recalls.clear()
            self.relinquish(self.timeline.all())
            self._destination.abort()

    async def end_lease(self) -> None:
        await self.recorder.flush()
        await self.permits.report()
        self._is_abandoned = True
        await self.lease.end()

    def _obey(self, recalls: Mapping[int, Recall]) -> None:
        for id in recalls.keys() - self._seen_recalls:
            recall = recalls[id]
            held = self.timeline.get(split_token(recall.token).run_id)
            if held is None or held.token != recall.token:
                self._destination.cancel(recall.token)
                if self._early_recalls is not None:
                    self._early_recalls.add(recall.token)
            elif recall.reason == "cancel":
                self.relinquish([held])
            else:
                self._drop(held)
        self._seen_recalls.update(recalls)

    def _drop(self, dispatch: Dispatch) -> None:
        self.timeline.remove(dispatch)
        self.permits.note(dispatch, None)
        self._destination.drop(dispatch)

    def _report_unsent(self, dispatches: Iterable[Dispatch]) -> None:
        for dispatch in dispatches:
            self.permits.note(dispatch, None)
            self.recorder.add(dispatch.tenant, Unsent(split_token(dispatch.token)), urgent=True)


def _check_reachable(store: Store) -> None:
    with store.session() as session:
        session.present()
