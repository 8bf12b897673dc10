"""The way from a relay to ClickHouse. An outbox row is deleted once its events have arrived."""

from collections.abc import Callable, Sequence
from typing import Protocol

from projections.batch import Batch


class Gap(Exception):
    """Something that was sent will never arrive."""

    def __init__(self, reason: str, *, is_loss: bool = True) -> None:
        super().__init__(reason)
        self.is_loss = is_loss


class Channel(Protocol):
    def send(self, batch: Batch, ids: Sequence[int]) -> None:
        """`ids` are the outbox rows that the batch was made of. Raises Unavailable."""

    def arrived(self) -> list[int]:
        """The rows whose events have reached ClickHouse since the last call. Raises Gap."""

    def restart(self) -> None:
        """Forget what is on its way. The relay sends the whole outbox again."""


class DirectChannel:
    """With no Kafka, a batch has arrived when it has been written."""

    def __init__(self, write: Callable[[Batch], object]) -> None:
        self._write = write
        self._arrived: list[int] = []

    def send(self, batch: Batch, ids: Sequence[int]) -> None:
        self._write(batch)
        self._arrived += ids

    def arrived(self) -> list[int]:
        ids, self._arrived = self._arrived, []
        return ids

    def restart(self) -> None:
        self._arrived = []
