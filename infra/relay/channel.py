"""How a relay's batches reach ClickHouse: through Kafka, or directly."""

from collections.abc import Callable, Sequence
from typing import Protocol

from projections.batch import Batch, Tombstone


class Gap(Exception):
    """Something that was sent will never arrive, so the relay must send its outbox again.

    `is_loss` is False if the cause is an upgrade from projectors that write no receipts.
    """

    def __init__(self, reason: str, *, is_loss: bool = True) -> None:
        super().__init__(reason)
        self.is_loss = is_loss


class Channel(Protocol):
    """Carries batches, and says when they have arrived, so their outbox rows can be deleted."""

    def send(self, batch: Batch, ids: Sequence[int]) -> None:
        """Sends the batch that was made of the outbox rows `ids`. Raises Unavailable."""

    def arrived(self) -> list[int]:
        """Returns the outbox rows that have reached ClickHouse since the last call. Raises Gap."""

    def purged_among(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        """Returns those of the tombstones whose rows ClickHouse is known to have deleted."""

    def restart(self) -> None:
        """Forgets what is in flight, because the relay will send the whole outbox again."""


class DirectChannel:
    """The channel of a system with no Kafka, which writes each batch to ClickHouse itself."""

    def __init__(
        self,
        write: Callable[[Batch], object],
        purged_among: Callable[[Sequence[Tombstone]], list[Tombstone]] = lambda _: [],
    ) -> None:
        self._write, self._purged_among = write, purged_among
        self._arrived: list[int] = []

    def send(self, batch: Batch, ids: Sequence[int]) -> None:
        self._write(batch)
        self._arrived += ids

    def arrived(self) -> list[int]:
        ids, self._arrived = self._arrived, []
        return ids

    def purged_among(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        return self._purged_among(tombstones)

    def restart(self) -> None:
        self._arrived = []
