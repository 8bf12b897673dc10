"""The duty that carries erasures through. All its state is stored, so any node can take it over."""

import logging
from collections.abc import Callable
from functools import partial

from commands.erasure import steps
from commands.erasure.ports import Erasure, ErasureSession, Stores
from commands.moves import placements, stages
from commands.moves.ports import Move
from domain.errors import Unavailable
from domain.names import MAIN_CELL

log = logging.getLogger(__name__)

# One pass serves this many erasures, the oldest first.
_AT_ONCE = 10


class Eraser:
    """Deletes erased tenants' rows from one cell. That of the main cell also finishes erasures.

    `lead` takes or renews the sole right to the duty, and returns whether this process has it.
    """

    def __init__(
        self,
        stores: Stores,
        cell: str,
        delete_topics: Callable[[str], None],
        lead: Callable[[], bool] = lambda: True,
    ) -> None:
        self._stores, self._cell = stores, cell
        self._delete_topics, self._lead = delete_topics, lead
        self._last_errors: dict[str, str] = {}

    def erase(self) -> bool:
        """Runs one pass. Returns whether more rows are waiting to be deleted."""
        store = self._stores[self._cell]
        with store.session() as session:
            deleting = session.erasures.unfinished(("stopping", "deleting"), _AT_ONCE)
            waiting = session.erasures.unfinished(("deleted", "purged", "opening"), _AT_ONCE)
        if not (deleting or waiting) or not self._lead():
            return False
        for erasure in deleting:
            take_step = steps.stop_runs if erasure.stage == "stopping" else steps.delete_some
            self._try(erasure, partial(take_step, store, erasure))
        if self._cell == MAIN_CELL:
            for erasure in deleting + waiting:
                self._try(erasure, partial(self._coordinate, erasure))
        return bool(deleting)

    def _try(self, erasure: Erasure, work: Callable[[], None]) -> None:
        """Logs an outage instead of raising it, since it need not be one of this cell."""
        try:
            work()
        except Unavailable as error:
            if self._last_errors.get(erasure.tenant) != str(error):
                log.warning("an erasure is waiting: %s", error, extra={"tenant": erasure.tenant})
            self._last_errors[erasure.tenant] = str(error)

    def _coordinate(self, erasure: Erasure) -> None:
        """Has every cell take part, and opens the name again once all of them have finished."""
        main, tenant = self._stores[MAIN_CELL], erasure.tenant
        if erasure.stage != "opening":
            if not self._is_purged_everywhere(erasure):
                return
            # This comes last, because an attempt that was under way may have created a topic.
            self._delete_topics(tenant)
            moves = [stages.read(store, tenant) for store in self._stores.values()]
            number = max(move.number for move in moves if move)
            steps.step(main, erasure, partial(_outrank_moves, tenant, number), "opening")
        self._open(erasure._replace(stage="opening"))

    def _is_purged_everywhere(self, erasure: Erasure) -> bool:
        parts, outage = [], None
        for store in self._stores.values():
            try:
                parts.append(steps.shut(store, erasure))
            except Unavailable as error:
                outage = error
        if outage:
            raise outage
        if erasure.stage != "purged":
            return False
        placements.require_every_cell(self._stores[MAIN_CELL], list(self._stores))
        return all((part.number, part.stage) == (erasure.number, "purged") for part in parts)

    def _open(self, erasure: Erasure) -> None:
        """Opens the name in the cell where it is placed, and has the others send callers there.

        A node may remember any cell for the name, so its placement must outlast the erasure.
        """
        main, tenant = self._stores[MAIN_CELL], erasure.tenant
        move, home = stages.read(main, tenant), placements.find(main, [tenant])[tenant]
        assert move is not None
        # The main cell comes last, because its record is what brings the duty back here.
        for cell in sorted(self._stores, key=lambda name: name == MAIN_CELL):
            opened = Move(tenant, move.number, "here" if cell == home else "gone", home)
            part = erasure if cell == MAIN_CELL else erasure._replace(stage="purged")
            steps.step(self._stores[cell], part, partial(_set_move, opened), "done")
        self._last_errors.pop(tenant, None)
        log.info("erased a tenant", extra={"tenant": tenant})


def _outrank_moves(tenant: str, number: int, session: ErasureSession) -> None:
    """Gives the erasure the highest number of any cell's move, so that none of those can resume."""
    home = session.placements.find([tenant])[tenant]
    move = Move(tenant, number, "erasing", home)
    session.moves.put(move)
    session.placements.record_move(move)


def _set_move(move: Move, session: ErasureSession) -> None:
    session.moves.put(move)
