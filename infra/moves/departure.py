"""Copies a tenant while it works, freezes it for what changed last, and lets it leave."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from commands import moving
from commands.ports import STRETCH_LANE, Lane, Share
from commands.runs import revocation
from commands.transactions import chunks, transact
from domain.errors import Unavailable, WrongState
from domain.ids import FIRST_ID
from domain.times import SECOND
from infra.moves import rows, stages, unrelayed
from infra.moves.stages import Move
from infra.postgres.store import PostgresStore

_CHUNK = 500
# Seconds in which a process that has just started or died has both its leases, or neither.
_LEASES_AGREE = 2


class Departure:
    def __init__(self, source: PostgresStore, target: PostgresStore, move: Move) -> None:
        self._source, self._target = source, target
        self.move = move
        self._arriving = move._replace(stage="arriving")

    def copy_history(self) -> Iterator[int]:
        """Yields the numbers of the cell's events that it has gone through."""
        began = self._source.now()
        # From here on every change to the tenant is noted, and nothing of it is pruned.
        stages.outwait_transactions(self._source, self._show_life)
        for streams, scanned in rows.walk(self._source, self.move.tenant):
            self._show_life()
            self._copy(streams)
            yield scanned
        # The new cell may prune as soon as the tenant is there, so it must know what history lacks.
        unrelayed.pass_on(self._source, self.move.tenant, self._target, began, self._show_life)

    def settle_outages(self) -> None:
        """Each cell has its own outages, so what this one's have missed is decided here."""
        while self._is_expanding():
            self._show_life()
            time.sleep(10 * stages.POLL_SECONDS)
        with self._source.session() as session, self._target.session() as other:
            here, there = session.present(), other.present()
        outages, after = here.outages + there.outages, FIRST_ID
        while True:
            with self._source.session() as session:
                page = session.runs.open_page(self.move.tenant, after, _CHUNK)
            if not page:
                return
            after = page[-1].id
            self._show_life()
            runs = [
                run
                for run in page
                # A run from before an outage may have a backlog behind it that reaches into it.
                if (run.missable or run.stretch) and any(run.due_at < o.ended for o in outages)
            ]
            if runs:
                transact(self._source, partial(moving.settle_outages, runs=runs, there=there))

    def catch_up(self) -> None:
        while True:
            with self._source.session() as session:
                notes = session.sql(
                    "SELECT id, stream::text FROM changed_streams WHERE tenant = $1"
                    " ORDER BY id LIMIT $2",
                    self.move.tenant,
                    5 * rows.PAGE,
                )
            self._copy(list({stream for _, stream in notes}))
            with stages.step(self._source, self.move) as session:
                session.sql(
                    "DELETE FROM changed_streams WHERE tenant = $1 AND id = ANY($2::bigint[])",
                    self.move.tenant,
                    [id for id, _ in notes],
                )
            if len(notes) < 5 * rows.PAGE:
                return

    def freeze(self) -> None:
        self.move = stages.advance(self._source, self.move, "frozen")
        deadline = time.monotonic() + stages.frozen_lapses(self._source) / SECOND

        def wait_on() -> None:
            if time.monotonic() > deadline:
                raise Unavailable(
                    "a long transaction holds the move up; it is called off, try again"
                )
            self._show_life()

        stages.outwait_transactions(self._source, wait_on)
        with self._source.session() as session:
            claimed = session.runs.starting_after(self.move.tenant, 0)
        for chunk in chunks(sorted(claimed, key=lambda run: run.ready_at), _CHUNK):
            stages.take_step(self._source, self.move, partial(revocation.revoke_claims, runs=chunk))

    def copy_the_rest(self) -> None:
        self.catch_up()
        with self._source.session() as session:
            running = session.runs.starting_after(self.move.tenant, 0)
        # A heartbeat changes its run's row with no event.
        self._copy([run.id for run in running])
        with (
            stages.step(self._target, self._arriving) as target,
            self._source.transaction() as source,
        ):
            rows.copy_limiters(source, target, self.move.tenant)
        self._require_holders({lease for run in running if (lease := moving.node_lease(run))})

    def leave(self) -> None:
        """The one write that decides the move."""
        self.move = stages.advance(self._source, self.move, "left")

    def _copy(self, streams: Sequence[str]) -> None:
        for page in chunks(streams, rows.PAGE):
            with (
                stages.step(self._target, self._arriving) as target,
                self._source.transaction() as source,
            ):
                rows.copy(source, target, page)
            self._show_life()

    def _is_expanding(self) -> bool:
        with self._source.session() as session:
            present = session.present()
            share = Share(Lane(STRETCH_LANE, self.move.tenant), 1, 0, present.now)
            stretches = session.runs.pick([share], 1, lock=False)
        return bool(stretches) and present.silent_since is None

    def _require_holders(self, leases: set[int]) -> None:
        """A process with a request out must be able to say how it ended."""
        deadline = time.monotonic() + _LEASES_AGREE
        while True:
            with self._source.session() as here, self._target.session() as there:
                holders = {name for id, name in here.leases.live_owners().items() if id in leases}
                strangers = holders - set(there.leases.live_owners().values())
            if not strangers:
                return
            if time.monotonic() > deadline:
                raise WrongState(
                    f"{min(strangers)} is sending a run of {self.move.tenant} and does not reach"
                    f" the cell {self.move.cell!r}: give every node that cell, then move again"
                )
            self._show_life()
            time.sleep(stages.POLL_SECONDS)

    def _show_life(self) -> None:
        stages.advance(self._source, self.move)
