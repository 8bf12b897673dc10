"""The idempotency key of a request that changes jobs, runs, a throttle or a tenant.

The events that the request causes carry the key. So a repeat of the request can tell which streams
it has already changed, and the table of keys can be rebuilt from the events.
"""

from hashlib import blake2b
from typing import Self
from uuid import UUID

from msgspec import Struct, json
from msgspec.structs import replace

from domain.times import Instant


class RequestKey(Struct, frozen=True, array_like=True, gc=False):
    """A caller's idempotency key, with a fingerprint of the request that it came with."""

    # A digest of the caller's key, and of the scope in which it is unique.
    id: bytes
    # A digest of the request, which tells a repeat of it from another request with the same key.
    fingerprint: bytes
    used_at: Instant = 0

    @classmethod
    def of(cls, key: str, scope: object, asked: object) -> Self:
        """Builds a key from the caller's text, the scope in which it is unique, and the request."""
        return cls(_digest((scope, key)), _digest(asked))

    def used(self, now: Instant) -> Self:
        """Returns the key as events store it: with its time of use, from which it expires."""
        return replace(self, used_at=now)

    def id_for(self, stream: str) -> str:
        """Returns the id of the record which says that this request changed that stream."""
        return str(UUID(bytes=self.id + _digest(stream)))

    @property
    def id_range(self) -> tuple[str, str]:
        """The lowest and the highest id that `id_for` can return for this key."""
        return str(UUID(bytes=self.id + b"\x00" * 8)), str(UUID(bytes=self.id + b"\xff" * 8))


def _digest(value: object) -> bytes:
    return blake2b(json.encode(value, order="sorted"), digest_size=8).digest()
