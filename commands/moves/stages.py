"""Changes the stage of a move in one of its two cells.

A tenant's moves are numbered, and each step checks the move's number in its own transaction. So a
newer move takes over from an older one, which can change nothing more, however late it resumes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from commands.moves.ports import Move, MoveSession, MoveStore, Stage
from commands.ports import Conflict
from domain.errors import WrongState
from domain.times import MINUTE, SECOND, Duration

# The nodes call off a move that takes no step for this long while it is copying.
_COPYING_TIMEOUT: Duration = 2 * MINUTE


class Overtaken(WrongState):
    """The move may not go on, because a newer one has begun or a node has called it off."""

    def __init__(self, tenant: str) -> None:
        super().__init__(
            f"another move or an erasure of {tenant} has taken over, or this move stalled and was"
            " called off; `tickwell tenants list` shows where the tenant is"
        )


def frozen_timeout(store: MoveStore) -> Duration:
    """Returns how long a frozen move may stall before the nodes call it off.

    It is longer than a stalled node can keep a transaction open.
    """
    return max(store.lease, 5 * SECOND)


def read(store: MoveStore, tenant: str) -> Move | None:
    """Returns the cell's record of the tenant's latest move."""
    with store.session() as session:
        return session.moves.read(tenant)


def unfinished(store: MoveStore, *, stalled_only: bool = False) -> list[Move]:
    """Returns the cell's moves that are under way, or only those whose timeout has passed."""
    with store.session() as session:
        return session.moves.unfinished(stalled_only=stalled_only)


def begin(source: MoveStore, tenant: str, to: str) -> Move | None:
    """Begins a move, which overtakes any earlier one. Returns None if the tenant has left."""
    with source.transaction() as session:
        move = session.moves.begin(tenant, to, _COPYING_TIMEOUT)
        if tenant in session.fence.shut:
            # No heartbeat or report could come in while the earlier move had the tenant frozen.
            session.handover.extend_reviews(tenant)
    return move


def expect(target: MoveStore, move: Move, source: str) -> None:
    """Shuts the tenant in the cell that it goes to, so that no node sees the rows copied there."""
    with target.session() as session:
        if not session.moves.expect(move, source):
            raise Overtaken(move.tenant)


@contextmanager
def step(store: MoveStore, move: Move, then: Stage | None = None) -> Iterator[MoveSession]:
    """Opens a transaction that may change the shut tenant, and restarts the move's timeout.

    The transaction also sets the stage to `then`, if that is given. Raises Overtaken unless the
    cell's record still has the move's number and stage.
    """
    stage = then or move.stage
    # At "left" there is no timeout to wait for: a node opens the tenant at once, in case the mover
    # has died.
    timeout = {"copying": _COPYING_TIMEOUT, "frozen": frozen_timeout(store), "left": 0}.get(stage)
    with store.transaction(mover_of=move.tenant) as session:
        if not session.moves.advance(move, stage, timeout):
            raise Overtaken(move.tenant)
        yield session


def step_with_retries(
    store: MoveStore, move: Move, work: Callable[[MoveSession], None], then: Stage | None = None
) -> None:
    """Runs `work` in a step, and again whenever it loses a conflict with a node's transaction."""
    while True:
        with suppress(Conflict):
            with step(store, move, then) as session:
                work(session)
            return


def advance(store: MoveStore, move: Move, then: Stage | None = None) -> Move:
    """Takes a step that does no other work, and returns the move at its new stage."""
    with step(store, move, then):
        return move._replace(stage=then or move.stage)


def call_off(source: MoveStore, move: Move) -> None:
    """Ends a move before the tenant has left, and opens the tenant again in its old cell."""
    with step(source, move, "here") as session:
        if move.stage == "frozen":
            # No heartbeat or report could come in while the tenant was frozen.
            session.handover.extend_reviews(move.tenant)
    with source.transaction() as session:
        session.moves.delete_all_changes(move.tenant)
