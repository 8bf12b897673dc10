"""Hands a tenant's events that history still lacks to the relay of another cell."""

from collections.abc import Callable

from commands.moves.ports import MoveStore, UnrelayedEvents
from commands.transactions import chunks
from domain.times import Instant

_OUTBOX_ROWS_PER_PAGE = 50


def hand_over(
    source: MoveStore,
    tenant: str,
    target: MoveStore,
    until: Instant,
    after_each_page: Callable[[], None] = lambda: None,
) -> None:
    """Adds the tenant's unrelayed events in `source` to the outbox of `target`.

    They are the events in outbox rows recorded up to `until`, and those that the relay set aside.
    The other cell's relay sets the latter aside again, which keeps them from being pruned.
    """
    with source.session() as session:
        ids = session.unrelayed.outbox_ids(until)
    for page in chunks(ids, _OUTBOX_ROWS_PER_PAGE):
        with source.session() as session:
            events = session.unrelayed.in_outbox(tenant, page)
        _add_to_outbox(target, events)
        after_each_page()
    # These are read last, because a relay sets an event aside before it deletes the outbox row.
    with source.session() as session:
        events = session.unrelayed.set_aside(tenant)
    _add_to_outbox(target, events)


def _add_to_outbox(target: MoveStore, events: UnrelayedEvents | None) -> None:
    if events:
        with target.session() as session:
            session.unrelayed.add_to_outbox(events)
