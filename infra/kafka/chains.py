"""Lets a projector notice that it has missed a record, and tell the relay.

A relay numbers its records in each partition from 0. Such a sequence is a chain, and has a random
name. A chain begins with all that the outbox holds, so its checkpoints are true as long as none of
its records is missing. With each offset, a projector commits a receipt, which says how far it has
read each cell's chain without a gap. A receipt also names the cell's latest tombstones that are
purged, which is how a relay with no ClickHouse learns that an erasure may go on.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from msgspec import DecodeError, json

from projections.batch import Tombstone

_HEADER = "tickwell-link"


class Link(NamedTuple):
    """A record's place in its chain. It travels in a header of the record."""

    cell: str
    chain: str
    number: int

    def headers(self) -> list[tuple[str, bytes]]:
        return [(_HEADER, json.encode(self))]

    @classmethod
    def among(cls, headers: Iterable[tuple[str, bytes | None]]) -> "Link | None":
        """Returns the link in a record's headers, or None if they have none that can be read."""
        with suppress(DecodeError, ValueError):
            return json.decode(dict(headers).get(_HEADER) or b"", type=cls)
        return None


class Receipt:
    """Says, for one partition, how many records of each cell's latest chain came with no gap."""

    def __init__(self, chains: dict[str, tuple[str, int]] | None = None) -> None:
        self._chains = chains or {}

    @classmethod
    def read(cls, metadata: str | None) -> "Receipt | None":
        """Parses an offset's metadata. Returns None if it was committed with no receipt."""
        with suppress(DecodeError, ValueError):
            return cls(json.decode(metadata or "", type=dict[str, tuple[str, int]]))
        return None

    def write(self) -> str:
        """Returns the text to commit as an offset's metadata."""
        return json.encode(self._chains).decode()

    def add(self, link: Link) -> bool:
        """Notes that a record was read. Returns False if an earlier one of its chain is missing."""
        if link.number == 0 or self._chains.get(link.cell) == (link.chain, link.number):
            self._chains[link.cell] = link.chain, link.number + 1
        return self.covers(link)

    def covers(self, link: Link) -> bool:
        """Returns whether the record, and all before it in its chain, have been read."""
        chain, count = self._chains.get(link.cell, ("", 0))
        return chain == link.chain and link.number < count

    def set_purged(self, cell: str, tombstones: Iterable[Tombstone]) -> None:
        """Replaces the cell's tombstones that the receipt names as purged."""
        # The entry has the shape of a chain's, under a key that is no cell's name.
        self._chains[f"{cell}/purged"] = " ".join(map(_digest, tombstones)), 0

    def has_purged(self, tombstone: Tombstone) -> bool:
        """Returns whether the receipt names the tombstone as purged."""
        digests, _ = self._chains.get(f"{tombstone.cell}/purged", ("", 0))
        return _digest(tombstone) in digests.split()


def _digest(tombstone: Tombstone) -> str:
    return f"{tombstone.deleted_at:x}{crc32(tombstone.tenant.encode()):08x}"
