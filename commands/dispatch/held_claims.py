"""The claims that one process has in one cell, until each is dispatched, revoked or relinquished.

A claim is dispatched only after a renewal of the process's lease has moved the dispatch watermark
past the claim's start, and the recalls have then been read. A transaction that revokes a claim
checks the watermark and leaves a recall. So a claim is never both revoked and dispatched.
"""

import logging
from collections.abc import Collection, Mapping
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

    def deliver(self, dispatches: list[Dispatch], now: Instant) -> None:
        """Sends attempts that are due. `now` is Postgres's time."""

    def drop(self, dispatch: Dispatch) -> None:
        """Forgets an attempt that was claimed and will not be delivered."""

    def cancel(self, attempt_token: str) -> None:
        """Stops an attempt, if it was delivered and this process is able to stop it."""

    def abort(self) -> None:
        """Stops all attempts that depend on the process's lease, which has expired."""


class HeldClaims:
    """Makes claims under the process's lease, and passes each to the destination when it is due."""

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
        # A recall can be read before the result of the claim that it concerns has arrived. While a
        # claim is in progress, this collects the attempt tokens of such recalls.
        self._early_recalls: set[str] | None = None
        # So too for calendars: the new version of each, by its stream id.
        self._early_calendars: dict[str, int] = {}
        self._is_abandoned = True

    async def take_lease(self) -> None:
        """Takes a new lease for the process, and abandons whatever it had under a former one."""
        self.abandon()
        await self._cell.renewals.call(_check_reachable)
        # Ending the former lease lets others take its attempts over, so their outcomes go first.
        await self.recorder.flush()
        await self.lease.take()
        self._is_abandoned = False

    async def claim(self, request: ClaimRequest) -> Claimed:
        """Runs one claim transaction, and holds the claimed attempts until they are due.

        Claims must not overlap. The caller must register the result with the destination before it
        awaits anything else, since the attempts may then be delivered.
        """
        claimed = Claimed()
        recalled: set[str] = set()
        self._early_recalls, self._early_calendars = recalled, {}
        try:
            await self._cell.claims.call(claims.claim, request, claimed)
            if claimed.unreconciled:
                await self._cell.claims.call(reconcile_runs, claimed.unreconciled)
            if self.lease.live_id() != request.lease:
                raise LeaseLost
        except Exception:
            # The commit may have gone through. Recording these reports waits for it, and undoes it.
            for _, dispatch in claimed.dispatches:
                self._report_unsent(dispatch)
            raise
        finally:
            self._early_recalls = None
        kept = []
        for claimant, dispatch in claimed.dispatches:
            is_recalled = dispatch.token in recalled or dispatch.predates(self._early_calendars)
            if not self.is_claiming or is_recalled:
                self._report_unsent(dispatch)
                continue
            # The run's former claim was revoked, and the recall has not been read yet.
            if former := self.timeline.get(dispatch.run_id):
                self._drop_revoked(former)
            kept.append((claimant, dispatch))
        claimed.dispatches = kept
        self.timeline.add(dispatch for _, dispatch in kept)
        return claimed

    async def dispatch_due(self) -> None:
        """Renews the lease, applies the recalls, and delivers the attempts that are due."""
        renewal = await self.lease.renew(tuple(self._seen_recalls))
        self._seen_recalls.clear()
        self._apply_recalls(renewal.recalls)
        now = renewal.now
        due = self.timeline.take_until(now)
        if expired := [each for each in due if is_expired(each.start_by, now)]:
            self.relinquish(expired)
            due = [each for each in due if not is_expired(each.start_by, now)]
        if due:
            self._destination.deliver(due, now)

    async def check_recalls(self) -> None:
        """Reads and applies the recalls, so that a cancel is seen between dispatches too."""
        self._apply_recalls(await self.lease.recalls())

    def relinquish(self, dispatches: Collection[Dispatch]) -> None:
        """Undoes claims that were not sent. They use no attempt, and may be claimed again."""
        for dispatch in dispatches:
            self._forget(dispatch)
            self._report_unsent(dispatch)

    def stop_claiming(self) -> None:
        """Makes no further claim, and relinquishes the undispatched ones, soonest first."""
        self.is_claiming = False
        self.relinquish(sorted(self.timeline.all(), key=lambda dispatch: dispatch.starts_at))

    def abandon(self) -> None:
        """Treats the lease as expired: relinquishes undispatched claims and aborts the others."""
        self.lease.expire()
        if not self._is_abandoned:
            log.warning("this process's lease ran out; it lets go of its attempts")
            self._is_abandoned = True
            self._seen_recalls.clear()
            self.relinquish(self.timeline.all())
            self._destination.abort()

    async def end_lease(self) -> None:
        """Stores all pending reports and then ends the lease, for an orderly shutdown."""
        await self.recorder.flush()
        await self.permits.report()
        self._is_abandoned = True
        await self.lease.end()

    def _apply_recalls(self, recalls: Mapping[int, Recall]) -> None:
        calendars: dict[str, int] = {}
        for id in recalls.keys() - self._seen_recalls:
            recall = recalls[id]
            if recall.reason == "calendar":
                stream, _, version = recall.token.partition("/")
                calendars[stream] = max(int(version), calendars.get(stream, 0))
                continue
            held = self.timeline.get(split_token(recall.token).run_id)
            if held is None or held.token != recall.token:
                self._destination.cancel(recall.token)
                if self._early_recalls is not None:
                    self._early_recalls.add(recall.token)
            elif recall.reason == "cancel":
                self.relinquish([held])
            else:
                self._drop_revoked(held)
        if calendars:
            self.relinquish([held for held in self.timeline.all() if held.predates(calendars)])
            if self._early_recalls is not None:
                self._early_calendars |= calendars
        self._seen_recalls.update(recalls)

    def _drop_revoked(self, dispatch: Dispatch) -> None:
        """Forgets a claim that another transaction has undone, and frees its permit."""
        self._forget(dispatch)
        self.permits.note(dispatch, None)

    def _forget(self, dispatch: Dispatch) -> None:
        self.timeline.remove(dispatch)
        self._destination.drop(dispatch)

    def _report_unsent(self, dispatch: Dispatch) -> None:
        self.permits.note(dispatch, None)
        self.recorder.add(dispatch.tenant, Unsent(split_token(dispatch.token)), urgent=True)


def _check_reachable(store: Store) -> None:
    with store.session() as session:
        session.present()
