"""Feeds a projector from the event topic."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError, RebalanceInProgressError

from domain.errors import Unavailable
from infra.clickhouse.projecting import Projector
from infra.kafka.chains import Link, Receipt
from infra.kafka.clients import client_config
from infra.kafka.topics import events_topic, projectors_group
from infra.settings import Settings
from projections.batch import Batch, decode

# The relay's records for one pass arrive within moments of each other, and make one insert.
_GATHER_SECONDS = 0.05
_MAX_BYTES = 16_000_000
_COMMIT_SECONDS = 1
# Brokers allow no shorter session timeout by default.
_MIN_SESSION_MS = 6000


@dataclass
class _Position:
    """The next offset to read in a partition, and the receipt for the records before it."""

    offset: int
    receipt: Receipt
    is_committed: bool = False


class Subscriber:
    """One member of the projectors' consumer group."""

    def __init__(self, settings: Settings, projector: Projector) -> None:
        self._settings, self._projector = settings, projector
        self._consumer: KafkaConsumer | None = None
        self._positions: dict[TopicPartition, _Position] = {}
        self._committed_at = 0.0

    def step(self) -> float:
        """Projects what has arrived, waiting up to a second for it. Returns 0: no pause is due."""
        try:
            consumer = self._consumer = self._consumer or self._join()
            if gathered := self._gather(consumer):
                self._projector.write(*(batch for _, batch in gathered))
                self._note_purged(gathered)
            self._commit(consumer)
        except BaseException as error:
            # Leaving the group drops what was fetched: it is read again, here or by another node.
            self.close()
            if isinstance(error, KafkaError | OSError):
                raise Unavailable(f"Kafka cannot be read ({type(error).__name__})") from error
            raise
        return 0

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        self._positions = {}
        if consumer:
            with suppress(KafkaError):
                consumer.close(autocommit=False, timeout_ms=2000)

    def _join(self) -> KafkaConsumer:
        # A projector that cannot write must not take partitions from one that can.
        self._projector.check()
        session = max(self._settings.lease, _MIN_SESSION_MS)
        return KafkaConsumer(
            events_topic(self._settings),
            **client_config(self._settings),
            group_id=projectors_group(self._settings),
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            session_timeout_ms=session,
            heartbeat_interval_ms=1000,
            max_poll_records=32,
            # This is small because it counts compressed bytes, and rows are held uncompressed.
            fetch_max_bytes=500_000,
            metadata_max_age_ms=10_000,
            metrics_enabled=False,
        )

    def _commit(self, consumer: KafkaConsumer) -> None:
        """Commits the offsets and receipts, at most once a second.

        Call it only after the rows are written. A commit that is missed costs a harmless repeat.
        """
        if time.monotonic() - self._committed_at < _COMMIT_SECONDS:
            return
        assigned = consumer.assignment()
        self._positions = {key: at for key, at in self._positions.items() if key in assigned}
        if due := {key: at for key, at in self._positions.items() if not at.is_committed}:
            offsets = {k: OffsetAndMetadata(at.offset, at.receipt.write()) for k, at in due.items()}
            with suppress(CommitFailedError, RebalanceInProgressError):
                consumer.commit(offsets, timeout_ms=5000)
                for position in due.values():
                    position.is_committed = True
            self._committed_at = time.monotonic()

    def _note_purged(self, gathered: list[tuple[TopicPartition, Batch]]) -> None:
        """Tells the relays, through the receipts, which of their tombstones are purged."""
        sent = {tombstone for _, batch in gathered for tombstone in batch.tombstones}
        purged = set(self._projector.purged_among(sent))
        for partition, batch in gathered:
            if own := purged.intersection(batch.tombstones):
                self._positions[partition].receipt.set_purged(batch.cell, own)

    def _gather(self, consumer: KafkaConsumer) -> list[tuple[TopicPartition, Batch]]:
        """Returns the records that are waiting, each with its partition."""
        polled = consumer.poll(timeout_ms=1000)
        if not polled:
            return []
        gathered, size = [], 0
        time.sleep(_GATHER_SECONDS)
        while polled:
            for partition, records in polled.items():
                for record in records:
                    gathered.append((partition, self._read(consumer, partition, record)))
                    size += len(record.value or b"")
            polled = consumer.poll(timeout_ms=20) if size < _MAX_BYTES else {}
        return gathered

    def _read(self, consumer: KafkaConsumer, partition: TopicPartition, record: Any) -> Batch:
        """Decodes a record and adds it to its partition's receipt.

        After a gap it drops the record's checkpoints, since they would vouch for missing rows.
        """
        position = self._positions.get(partition)
        if position and position.offset == record.offset:
            receipt = position.receipt
        else:
            # Another projector may have had the partition meanwhile.
            committed = consumer.committed(partition, metadata=True, timeout_ms=5000)
            receipt = Receipt.read(committed and committed.metadata) or Receipt()
        self._positions[partition] = _Position(record.offset + 1, receipt)
        batch = decode(record.value or b"")
        # Relays of the first release do not number their records.
        if (link := Link.among(record.headers)) and not receipt.add(link):
            batch.checkpoints = []
        return batch
