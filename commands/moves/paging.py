"""Goes through all of a tenant's streams in a cell, without a long statement or transaction."""

from collections.abc import Iterator

from commands.moves.ports import MoveStore, StreamPage
from domain.ids import FIRST_ID

# One transaction copies or deletes at most this many streams.
STREAMS_PER_TRANSACTION = 1000


def stream_pages(store: MoveStore, tenant: str) -> Iterator[StreamPage]:
    """Yields the tenant's streams by scanning all of the cell's events. A page may have none.

    An index by tenant would spare the scan, but would slow every append.
    """
    after = FIRST_ID
    while True:
        with store.session() as session:
            page = session.tenant_rows.streams_after(tenant, after)
        if page is None:
            return
        yield page
        after = page.last_stream
