"""The idempotency key of a request that changes jobs, runs or a tenant.

Each event that the request causes carries it. So a repeat can tell which streams are done, and the
table of keys can be rebuilt from the events.
"""

from hashlib import blake2b
from typing import Self
from uuid import UUID

from msgspec import Struct, json
from msgspec.structs import replace

from domain.times import Instant


class RequestKey(Struct, frozen=True, array_like=True, gc=False):
    # A digest of the caller's key, and of the scope in which that is unique.
    id: bytes
    # A digest of what was asked, to tell a repeat from a reuse.
    fingerprint: bytes
    used_at: Instant = 0

    @classmethod
    def of(cls, key: str, scope: object, asked: object) -> Self:
        return cls(_digest((scope, key)), _digest(asked))

    def used(self, now: Instant) -> Self:
        return replace(self, used_at=now)

    def id_for(self, stream: str) -> str:
        """Stands for this request's change to one stream."""
        return str(UUID(bytes=self.id + _digest(stream)))

    @property
    def id_range(self) -> tuple[str, str]:
        """Holds `id_for` of every stream."""
        return str(UUID(bytes=self.id + b"\x00" * 8)), str(UUID(bytes=self.id + b"\xff" * 8))


def _digest(value: object) -> bytes:
    return blake2b(json.encode(value, order="sorted"), digest_size=8).digest()
