"""Deletes a tenant's rows from a cell that it has left, or that a move never opened it in."""

import time
from collections.abc import Iterator

from commands.moves import fencing, paging, stages, unrelayed
from commands.moves.ports import Move, MoveStore
from commands.transactions import chunks

# The cell's own relay has this long to send the tenant's last events.
_RELAY_SECONDS = 3


def clear(store: MoveStore, move: Move, home: MoveStore) -> Iterator[int]:
    """Deletes the rows from `store`, yielding how many events it scanned for each page.

    `home` is the cell that has the tenant now.
    """
    move = stages.advance(store, move, "clearing")
    _hand_over_outbox(store, move.tenant, home)
    for page in paging.stream_pages(store, move.tenant):
        for streams in chunks(page.streams, paging.STREAMS_PER_TRANSACTION):
            with stages.step(store, move) as session:
                session.tenant_rows.delete_streams(streams)
        yield page.events_scanned
    with stages.step(store, move, "gone") as session:
        session.tenant_rows.delete_tenant(move.tenant)


def _hand_over_outbox(store: MoveStore, tenant: str, home: MoveStore) -> None:
    """Waits briefly for this cell's relay, then leaves what it has not sent to that of `home`."""
    since, deadline = store.now(), time.monotonic() + _RELAY_SECONDS
    while True:
        with store.session() as session:
            oldest = session.archive.unrelayed_since()
        if oldest is None or oldest > since or time.monotonic() > deadline:
            break
        time.sleep(fencing.POLL_SECONDS)
    unrelayed.hand_over(store, tenant, home, since)
