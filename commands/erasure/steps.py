"""The steps of an erasure in one cell. Each is safe to repeat, however late."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from commands.erasure.ports import Erasure, ErasureSession, ErasureStore, Stage
from commands.moves import attempts, fencing
from commands.ports import Conflict, Recall
from commands.runs import revocation
from commands.transactions import chunks
from domain.errors import Unavailable
from domain.ids import LAST_ID
from domain.run.run import Run
from domain.run.token import token_of

# These are small, so that no transaction keeps Postgres or a lease from other tenants for long.
_STREAMS_PER_TRANSACTION = 250
_STREAMS_PER_PASS = 2000
_WAIT_SECONDS = 10


def read(store: ErasureStore, tenant: str) -> Erasure | None:
    """Returns the cell's record of the tenant's latest erasure."""
    with store.session() as session:
        return session.erasures.read(tenant)


def shut(store: ErasureStore, erasure: Erasure) -> Erasure:
    """Makes the cell take part in the main cell's erasure, and returns the cell's own record.

    Shutting the tenant overtakes any move of it, whose further steps in this cell then fail.
    """
    with store.transaction() as session:
        if session.erasures.join(erasure):
            session.moves.shut_for_erasure(erasure.tenant)
        own = session.erasures.read(erasure.tenant)
    assert own is not None
    return own


def stop_runs(store: ErasureStore, erasure: Erasure) -> None:
    """Returns once nothing more of the shut tenant can start, or be written, in the cell."""
    deadline = time.monotonic() + _WAIT_SECONDS

    def keep_waiting() -> None:
        if time.monotonic() > deadline:
            raise Unavailable(
                f"a long transaction holds up the erasure of {erasure.tenant}, which has begun;"
                " try again"
            )

    fencing.wait_for_open_transactions(store, keep_waiting)
    for chunk in revocation.claimed_in_chunks(store, erasure.tenant):
        step(store, erasure, partial(_recall, runs=chunk))
    step(store, erasure, then="deleting")


def delete_some(store: ErasureStore, erasure: Erasure) -> None:
    """Deletes the tenant's next few streams, or its last rows once the scan is at its end."""
    with store.session() as session:
        page = session.tenant_rows.streams_after(erasure.tenant, erasure.last_stream)
    if page is None:
        step(store, erasure, partial(_delete_the_rest, erasure=erasure), "deleted")
        return

    def delete(session: ErasureSession, streams: Sequence[str], last: str, events: int) -> None:
        session.erasures.note_scanned(erasure, streams, last, events)
        session.tenant_rows.delete_streams(streams)

    streams = sorted(page.streams)
    for chunk in chunks(streams[:_STREAMS_PER_PASS], _STREAMS_PER_TRANSACTION):
        last = page.last_stream if chunk[-1] == streams[-1] else chunk[-1]
        events = page.events_scanned * len(chunk) // len(streams)
        step(store, erasure, partial(delete, streams=chunk, last=last, events=events))
    if not streams:
        skip = partial(delete, streams=[], last=page.last_stream, events=page.events_scanned)
        step(store, erasure, skip)


def step(
    store: ErasureStore,
    erasure: Erasure,
    work: Callable[[ErasureSession], object] = lambda _: None,
    then: Stage | None = None,
) -> None:
    """Runs `work` in a transaction that may change the shut tenant, and sets the stage to `then`.

    It does nothing if the erasure has gone on meanwhile, since the name may be in use again.
    """
    while True:
        try:
            with store.transaction(mover_of=erasure.tenant) as session:
                if session.erasures.advance(erasure, then or erasure.stage):
                    work(session)
            return
        except Conflict:
            continue


def _recall(session: ErasureSession, runs: Sequence[Run]) -> None:
    """Revokes the claims that are not dispatched, and has the senders of the others abort."""
    revocation.revoke_claims(session, runs)
    still_claimed = session.repository.runs([run.id for run in runs]).values()
    session.leases.recall(
        [
            Recall(lease, token_of(run), "cancel")
            for run in still_claimed
            if (lease := attempts.sender_lease(run))
        ]
    )


def _delete_the_rest(session: ErasureSession, erasure: Erasure) -> None:
    # The scan's position may be the id of one of the tenant's streams.
    session.erasures.note_scanned(erasure, [], LAST_ID, 0)
    session.tenant_rows.delete_heads(erasure.tenant)
    session.tenant_rows.delete_tenant(erasure.tenant)
