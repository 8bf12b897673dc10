"""How a projector knows that it has missed no record, and how it tells the relay.

A relay numbers its records in each partition from 0, under the name of a chain. A chain begins
with all that the outbox holds, so its marks are true as far as none of its records is missing.
Projectors commit a receipt with each offset: how far each cell's chain has come unbroken.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec import DecodeError, json

_HEADER = "tickwell-link"


class Link(NamedTuple):
    """A record's place in its chain. It travels as a header, apart from the rows."""

    cell: str
    chain: str
    number: int

    def headers(self) -> list[tuple[str, bytes]]:
        return [(_HEADER, json.encode(self))]

    @classmethod
    def among(cls, headers: Iterable[tuple[str, bytes | None]]) -> "Link | None":
        with suppress(DecodeError, ValueError):
            return json.decode(dict(headers).get(_HEADER) or b"", type=cls)
        return None


class Receipt:
    """For one partition: each cell's latest chain, and how many of its records came unbroken."""

    def __init__(self, chains: dict[str, tuple[str, int]] | None = None) -> None:
        self._chains = chains or {}

    @classmethod
    def read(cls, metadata: str | None) -> "Receipt | None":
        """None for an offset that was committed with no receipt."""
        with suppress(DecodeError, ValueError):
            return cls(json.decode(metadata or "", type=dict[str, tuple[str, int]]))
        return None

    def write(self) -> str:
        return json.encode(self._chains).decode()

    def add(self, link: Link) -> bool:
        """False if an earlier record of the chain is missing."""
        if link.number == 0 or self._chains.get(link.cell) == (link.chain, link.number):
            self._chains[link.cell] = link.chain, link.number + 1
        return self.covers(link)

    def covers(self, link: Link) -> bool:
        chain, count = self._chains.get(link.cell, ("", 0))
        return chain == link.chain and link.number < count
