"""Copies a tenant while it works, freezes it to copy the last changes, and lets it leave."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from commands.moves import attempts, fencing, outages, paging, stages, unrelayed
from commands.moves.ports import Move, MoveStore
from commands.ports import STRETCH_LANE, Lane, Share
from commands.runs import revocation
from commands.transactions import chunks, transact
from domain.errors import Unavailable, WrongState
from domain.ids import FIRST_ID
from domain.times import SECOND

_RUNS_PER_TRANSACTION = 500
# A process that has just started or died may have a lease in only one cell for this long.
_LEASE_SKEW_SECONDS = 2


class Departure:
    """The steps of a move up to the moment the tenant leaves. Call them in the order given here."""

    def __init__(self, source: MoveStore, target: MoveStore, move: Move) -> None:
        self._source, self._target = source, target
        self.move = move
        self._arriving = move._replace(stage="arriving")

    def copy_streams(self) -> Iterator[int]:
        """Copies all of the tenant's streams, yielding how many events it scanned for each page."""
        began = self._source.now()
        # After this wait, every change to the tenant is noted and none of its rows is pruned.
        fencing.wait_for_open_transactions(self._source, self._restart_timeout)
        for page in paging.stream_pages(self._source, self.move.tenant):
            self._restart_timeout()
            self._copy(page.streams)
            yield page.events_scanned
        # The new cell may prune as soon as the tenant is there, so it must know what history lacks.
        unrelayed.hand_over(
            self._source, self.move.tenant, self._target, began, self._restart_timeout
        )

    def reconcile_outages(self) -> None:
        """Decides which of the tenant's overdue runs were missed, by the old cell's outages."""
        while self._is_expanding():
            self._restart_timeout()
            time.sleep(10 * fencing.POLL_SECONDS)
        with self._source.session() as session, self._target.session() as other:
            source, target = session.present(), other.present()
        both, after = source.outages + target.outages, FIRST_ID
        while True:
            with self._source.session() as session:
                page = session.runs.open_page(self.move.tenant, after, _RUNS_PER_TRANSACTION)
            if not page:
                return
            after = page[-1].id
            self._restart_timeout()
            runs = [
                run
                for run in page
                # A run that was due before an outage counts too: its job's backlog may reach it.
                if (run.missable or run.stretch) and any(run.due_at < o.ended for o in both)
            ]
            if runs:
                transact(self._source, partial(outages.reconcile, runs=runs, target=target))

    def copy_changes(self) -> None:
        """Copies the streams that have changed since they were copied, until few are left."""
        limit = 5 * paging.STREAMS_PER_TRANSACTION
        while True:
            with self._source.session() as session:
                changes = session.moves.changes(self.move.tenant, limit)
            self._copy(list(set(changes.values())))
            with stages.step(self._source, self.move) as session:
                session.moves.delete_changes(self.move.tenant, changes)
            if len(changes) < limit:
                return

    def freeze(self) -> None:
        """Shuts the tenant in the old cell, and revokes its claims that are not yet dispatched."""
        self.move = stages.advance(self._source, self.move, "frozen")
        deadline = time.monotonic() + stages.frozen_timeout(self._source) / SECOND

        def keep_waiting() -> None:
            if time.monotonic() > deadline:
                raise Unavailable(
                    "a long transaction holds the move up; it is called off, try again"
                )
            self._restart_timeout()

        fencing.wait_for_open_transactions(self._source, keep_waiting)
        for chunk in revocation.claimed_in_chunks(self._source, self.move.tenant):
            revoke = partial(revocation.revoke_claims, runs=chunk)
            stages.step_with_retries(self._source, self.move, revoke)

    def copy_the_rest(self) -> None:
        """Copies the frozen tenant's last changes, and the rows that change with no event."""
        self.copy_changes()
        with self._source.session() as session:
            running = session.runs.starting_after(self.move.tenant, 0)
        # A heartbeat changes its run's row with no event.
        self._copy([run.id for run in running])
        with (
            stages.step(self._target, self._arriving) as target,
            self._source.transaction() as source,
        ):
            target.tenant_rows.copy_limiters(source.tenant_rows, self.move.tenant)
        self._require_senders({lease for run in running if (lease := attempts.sender_lease(run))})

    def leave(self) -> None:
        """Makes the one write that decides the move. After it, the move cannot be called off."""
        self.move = stages.advance(self._source, self.move, "left")

    def _copy(self, streams: Sequence[str]) -> None:
        for chunk in chunks(streams, paging.STREAMS_PER_TRANSACTION):
            with (
                stages.step(self._target, self._arriving) as target,
                self._source.transaction() as source,
            ):
                target.tenant_rows.copy_streams(source.tenant_rows, chunk)
            self._restart_timeout()

    def _is_expanding(self) -> bool:
        """Returns whether the tenant has a stretch that is due, and a scheduler to expand it."""
        with self._source.session() as session:
            present = session.present()
            share = Share(Lane(STRETCH_LANE, self.move.tenant), 1, 0, present.now)
            stretches = session.runs.pick([share], 1, lock=False)
        return bool(stretches) and present.silent_since is None

    def _require_senders(self, leases: set[int]) -> None:
        """Raises WrongState unless the process behind each lease has one in the new cell too.

        A process that is sending an attempt must be able to record its outcome there.
        """
        deadline = time.monotonic() + _LEASE_SKEW_SECONDS
        while True:
            with self._source.session() as source, self._target.session() as target:
                senders = {name for id, name in source.leases.live_owners().items() if id in leases}
                missing = senders - set(target.leases.live_owners().values())
            if not missing:
                return
            if time.monotonic() > deadline:
                raise WrongState(
                    f"{min(missing)} is sending a run of {self.move.tenant} and does not reach"
                    f" the cell {self.move.cell!r}: give every node that cell, then move again"
                )
            self._restart_timeout()
            time.sleep(fencing.POLL_SECONDS)

    def _restart_timeout(self) -> None:
        """Shows the nodes that the mover is alive, so that they do not call the move off."""
        stages.advance(self._source, self.move)
