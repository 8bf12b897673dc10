"""The steps of a tenant's move, in order. A move may be killed at any point and run again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from commands.moves import arrival, placements, stages
from commands.moves.clearing import clear
from commands.moves.departure import Departure
from commands.moves.ports import Move, MoveStore, Stores
from commands.moves.stages import Overtaken
from commands.ports import BeingErased
from domain.errors import NotFound, RequestError, Unavailable, WrongState
from domain.names import MAIN_CELL


class Step(NamedTuple):
    """The step that a move is about to take, for a progress bar. `total` is only an estimate."""

    name: str
    done: int = 0
    total: int | None = None


def move_tenant(stores: Stores, tenant: str, to: str) -> Iterator[Step]:
    """Moves the tenant to the cell `to` as the caller iterates, yielding before each step.

    A move to the tenant's own cell calls off an unfinished move and deletes what that one copied.
    """
    source, move = _begin(stores, tenant, to)
    if source == to:
        stages.call_off(stores[source], move)
    else:
        departure = Departure(stores[source], stores[to], move)
        try:
            yield from _depart(stores, source, departure)
        except (RequestError, KeyboardInterrupt):
            # If this fails too, the nodes call the move off after its timeout.
            with suppress(RequestError):
                stages.call_off(stores[source], departure.move)
            raise
        departure.leave()
        yield Step(f"Opening in {to}")
        arrival.arrive(stores, source, departure.move)
    for cell in stores:
        try:
            # A newer move deletes the leftover rows itself.
            with suppress(Overtaken):
                yield from _clear(stores, cell, move, home=to)
        except Unavailable as error:
            if cell == source:
                raise Unavailable(
                    f"{tenant} is in the cell {to!r} now; run this again to delete its old rows"
                    f" ({error})"
                ) from error


def _begin(stores: Stores, tenant: str, to: str) -> tuple[str, Move]:
    """Begins the move in the tenant's cell, and returns that cell with the move.

    The placement may be out of date, so it follows earlier moves and finishes any that was decided.
    """
    cell = placements.find(stores[MAIN_CELL], [tenant]).get(tenant)
    if cell is None:
        raise NotFound(
            f"there is no tenant {tenant}; `tickwell tenants place` chooses a cell for a new one"
        )
    for _ in range(2 * len(stores) + 2):
        store = placements.store_of(stores, cell, tenant)
        if move := stages.begin(store, tenant, to):
            return cell, move
        if former := stages.read(store, tenant):
            if former.stage == "erasing":
                raise BeingErased(tenant)
            if former.stage == "left":
                arrival.arrive(stores, cell, former)
            cell = former.cell
    raise Overtaken(tenant)


def _depart(stores: Stores, source: str, departure: Departure) -> Iterator[Step]:
    move = departure.move
    _require_a_scheduler(stores[source], stores[move.cell], move.cell)
    yield from _clear(stores, move.cell, move, home=source)
    stages.expect(stores[move.cell], move, source)
    yield from _progress("Copying", stores[source], departure.copy_streams())
    for name, step in (
        ("Reconciling overdue runs", departure.reconcile_outages),
        ("Copying what has changed", departure.copy_changes),
        ("Freezing", departure.freeze),
        ("Copying the rest", departure.copy_the_rest),
    ):
        yield Step(name)
        step()
    yield Step(f"Leaving {source}")


def _require_a_scheduler(source: MoveStore, target: MoveStore, to: str) -> None:
    """Raises WrongState if a scheduler serves the old cell and none serves the new one."""
    with source.session() as here, target.session() as there:
        if here.present().silent_since is None and there.present().silent_since is not None:
            raise WrongState(
                f"no scheduler works on the cell {to!r}, so the tenant's runs would stop:"
                " add the cell to the nodes' TICKWELL_CELLS first"
            )


def _clear(stores: Stores, cell: str, move: Move, home: str) -> Iterator[Step]:
    """Deletes the rows that this move or an earlier one has left behind in the cell."""
    former = stages.read(stores[cell], move.tenant)
    if former and former.number <= move.number and former.stage in ("left", "clearing", "arriving"):
        cleared = clear(stores[cell], former, stores[home])
        yield from _progress(f"Clearing {cell}", stores[cell], cleared)


def _progress(step: str, store: MoveStore, counts: Iterator[int]) -> Iterator[Step]:
    """Turns the numbers of events that a scan has read into its progress through the cell."""
    done, total = 0, store.estimated_events()
    yield Step(step, done, total or None)
    for count in counts:
        done += count
        yield Step(step, done, max(total, done))
