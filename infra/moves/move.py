"""The steps of a move, in order. It may be killed between or within any, and run again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from domain.errors import NotFound, RequestError, Unavailable, WrongState
from infra.moves import arrival, stages
from infra.moves.arrival import Stores, store_of
from infra.moves.clearing import clear
from infra.moves.departure import Departure
from infra.moves.stages import Move, Overtaken
from infra.postgres import placements
from infra.postgres.outbox import Outbox
from infra.postgres.store import PostgresStore
from infra.settings import MAIN_CELL


class Step(NamedTuple):
    """What comes next. `total` is a guess, if there is one."""

    name: str
    done: int = 0
    total: int | None = None


def move_tenant(stores: Stores, tenant: str, to: str) -> Iterator[Step]:
    """A move to the tenant's own cell calls off an unfinished one, and clears up after it."""
    source, move = _begin(stores, tenant, to)
    if source == to:
        stages.call_off(stores[source], move)
    else:
        departure = Departure(stores[source], stores[to], move)
        try:
            yield from _depart(stores, source, departure)
        except (RequestError, KeyboardInterrupt):
            # Otherwise the nodes call it off, once it has lapsed.
            with suppress(RequestError):
                stages.call_off(stores[source], departure.move)
            raise
        departure.leave()
        yield Step(f"Opening in {to}")
        arrival.arrive(stores, source, departure.move)
    for cell in stores:
        try:
            # A later move clears up for itself.
            with suppress(Overtaken):
                yield from _clear(stores, cell, move, home=to)
        except Unavailable as error:
            if cell == source:
                raise Unavailable(
                    f"{tenant} is in the cell {to!r} now; run this again to delete its old rows"
                    f" ({error})"
                ) from error


def _begin(stores: Stores, tenant: str, to: str) -> tuple[str, Move]:
    """Follows the tenant to its cell, finishing a move that was already decided."""
    cell = placements.find(stores[MAIN_CELL], [tenant]).get(tenant)
    if cell is None:
        raise NotFound(
            f"there is no tenant {tenant}; `tickwell tenants place` chooses a cell for a new one"
        )
    for _ in range(2 * len(stores) + 2):
        store = store_of(stores, cell, tenant)
        if move := stages.begin(store, tenant, to):
            return cell, move
        if former := stages.read(store, tenant):
            if former.stage == "left":
                arrival.arrive(stores, cell, former)
            cell = former.cell
    raise Overtaken(tenant)


def _depart(stores: Stores, source: str, departure: Departure) -> Iterator[Step]:
    move = departure.move
    _require_a_scheduler(stores[source], stores[move.cell], move.cell)
    yield from _clear(stores, move.cell, move, home=source)
    stages.expect(stores[move.cell], move, source)
    yield from _counting("Copying", stores[source], departure.copy_history())
    for name, step in (
        ("Settling overdue runs", departure.settle_outages),
        ("Copying what has changed", departure.catch_up),
        ("Freezing", departure.freeze),
        ("Copying the rest", departure.copy_the_rest),
    ):
        yield Step(name)
        step()
    yield Step(f"Leaving {source}")


def _require_a_scheduler(source: PostgresStore, target: PostgresStore, to: str) -> None:
    with source.session() as here, target.session() as there:
        if here.present().silent_since is None and there.present().silent_since is not None:
            raise WrongState(
                f"no scheduler works on the cell {to!r}, so the tenant's runs would stop:"
                " add the cell to the nodes' TICKWELL_CELLS first"
            )


def _clear(stores: Stores, cell: str, move: Move, home: str) -> Iterator[Step]:
    """Whatever this move or an earlier one has left in the cell."""
    former = stages.read(stores[cell], move.tenant)
    if former and former.number <= move.number and former.stage in ("left", "clearing", "arriving"):
        cleared = clear(stores[cell], former, stores[home])
        yield from _counting(f"Clearing {cell}", stores[cell], cleared)


def _counting(step: str, store: PostgresStore, counts: Iterator[int]) -> Iterator[Step]:
    done, total = 0, Outbox(store).estimated_events()
    yield Step(step, done, total or None)
    for count in counts:
        done += count
        yield Step(step, done, max(total, done))
