"""Deletes a tenant's rows from a cell that it has left, or never reached."""

import time
from collections.abc import Iterator

from commands.transactions import chunks
from infra.moves import rows, stages, unrelayed
from infra.moves.stages import Move
from infra.postgres.store import PostgresStore

_RELAY_SECONDS = 3


def clear(store: PostgresStore, move: Move, home: PostgresStore) -> Iterator[int]:
    """Yields the numbers of the cell's events that it has gone through."""
    move = stages.advance(store, move, "clearing")
    _pass_on_the_outbox(store, move.tenant, home)
    for streams, scanned in rows.walk(store, move.tenant):
        for page in chunks(streams, rows.PAGE):
            with stages.step(store, move) as session:
                rows.delete(session, page)
        yield scanned
    with stages.step(store, move, "gone") as session:
        session.sql("DELETE FROM tenants WHERE name = $1", move.tenant)
        session.sql("DELETE FROM changed_streams WHERE tenant = $1", move.tenant)


def _pass_on_the_outbox(store: PostgresStore, tenant: str, home: PostgresStore) -> None:
    """What this cell's relay has not sent in a moment, the relay of the tenant's cell will."""
    since, deadline = store.now(), time.monotonic() + _RELAY_SECONDS
    while True:
        with store.session() as session:
            oldest = session.archive.unrelayed_since()
        if oldest is None or oldest > since or time.monotonic() > deadline:
            break
        time.sleep(stages.POLL_SECONDS)
    unrelayed.pass_on(store, tenant, home, since)
