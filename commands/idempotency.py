"""Recognises a request that is sent again with the same idempotency key.

Call these after locking what the request changes, so that an earlier try that is still in progress
has committed first.
"""

from collections.abc import Collection

from commands.ports import Session, Store
from domain.errors import KeyReused
from domain.request_key import RequestKey


def changes_made(session: Session, key: RequestKey | None) -> int:
    """Returns how many jobs, runs, throttles or tenants earlier tries of the request changed.

    Raises KeyReused if the key belongs to a different request.
    """
    return changes_in(key, session.keys.uses([key])) if key else 0


def changes_in(key: RequestKey | None, uses: dict[bytes, tuple[bytes, int]]) -> int:
    """Like `changes_made`, for a batch whose `uses` were read together by `Keys.uses`."""
    if key is None or key.id not in uses:
        return 0
    fingerprint, count = uses[key.id]
    if fingerprint != key.fingerprint:
        raise KeyReused("this idempotency key was used for another request; use a new key")
    return count


def changes_so_far(store: Store, key: RequestKey | None) -> int:
    """Like `changes_made`, for a caller that has no transaction open."""
    if key is None:
        return 0
    with store.session() as session:
        return changes_made(session, key)


def already_changed(session: Session, key: RequestKey | None, streams: Collection[str]) -> set[str]:
    """Returns those of the streams that earlier tries of the request have already changed."""
    if key is None:
        return set()
    return set(session.keys.owners([key.id_for(stream) for stream in streams]).values())
