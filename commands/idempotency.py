"""Recognising a request that is sent again with its idempotency key.

Ask after locking what the request changes, so that a try that is still in progress is waited for.
"""

from collections.abc import Collection

from commands.ports import Session, Store
from domain.errors import KeyReused
from domain.request_key import RequestKey


def changes_made(session: Session, key: RequestKey | None) -> int:
    """How many jobs, runs or tenants earlier tries changed. Refuses another request's key."""
    return count_of(key, session.keys.uses([key])) if key else 0


def count_of(key: RequestKey | None, uses: dict[bytes, tuple[bytes, int]]) -> int:
    if key is None or key.id not in uses:
        return 0
    fingerprint, count = uses[key.id]
    if fingerprint != key.fingerprint:
        raise KeyReused("this idempotency key was used for another request; use a new key")
    return count


def changes_so_far(store: Store, key: RequestKey | None) -> int:
    if key is None:
        return 0
    with store.session() as session:
        return changes_made(session, key)


def already_changed(session: Session, key: RequestKey | None, streams: Collection[str]) -> set[str]:
    if key is None:
        return set()
    return set(session.keys.owners([key.id_for(stream) for stream in streams]).values())
