"""Writes batches to the event topic."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar
from zlib import crc32

from kafka.errors import KafkaError
from msgspec.structs import replace

from domain.errors import Unavailable
from domain.names import MAIN_CELL
from infra.kafka.chains import Link
from infra.kafka.durable_producer import DurableProducer
from infra.kafka.topics import events_topic
from infra.settings import Settings
from projections.batch import Batch, encode

Row = TypeVar("Row")

_RECORD_ROWS = 500
# This is half of the largest record that a broker takes by default.
_RECORD_BYTES = 500_000
_ACK_SECONDS = 10


class Written(NamedTuple):
    """Where a record that the brokers have acknowledged lies, in the topic and in its chain."""

    partition: int
    offset: int
    link: Link


class Publisher:
    """Publishes one cell's batches. It packs many rows into a record, since records are costly."""

    def __init__(self, settings: Settings, cell: str = MAIN_CELL) -> None:
        self._settings, self._cell = settings, cell
        self._topic = events_topic(settings)
        self._producer: DurableProducer | None = None
        self.begin_chain()

    def begin_chain(self) -> None:
        """Starts numbering records from 0 again, under a new chain name."""
        self._chain = secrets.token_hex(6)
        # This counts the chain's records in each partition.
        self._counts: list[int] = []

    def send(self, batch: Batch) -> list[Written]:
        """Waits until the brokers have the batch, and returns its last record in each partition."""
        try:
            producer = self._producer = self._producer or self._connect()
            count = len(producer.partitions_for(self._topic))
            self._counts = self._counts or [0] * count
            if len(self._counts) != count:
                # Start again, since a gap in a partition that is gone would never be noticed.
                self.begin_chain()
                raise Unavailable(f"the topic {self._topic} now has {count} partitions")
            # Checkpoints wait for the rows, so that no failure can leave one ahead of them.
            rows = self._deliver(producer, _by_partition(batch, count), batch)
            checkpoints = [_checkpoints_for(batch, n, count) for n in range(count)]
            return list((rows | self._deliver(producer, checkpoints, batch)).values())
        except (KafkaError, OSError) as error:
            # Closing the producer drops the records that it holds, so memory stays flat.
            self.close()
            raise Unavailable(
                f"Kafka did not take the events ({type(error).__name__}); if it is up and lacks"
                f" the topic {self._topic}, run `tickwell migrate`"
            ) from error

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(0)

    def _deliver(
        self, producer: DurableProducer, batches: list[Batch], origin: Batch
    ) -> dict[int, Written]:
        """Sends the nth batch to partition n, and returns each partition's last record."""
        sent = []
        for partition, batch in enumerate(batches):
            for record in _records(batch, origin):
                link = Link(self._cell, self._chain, self._counts[partition])
                self._counts[partition] += 1
                reply = producer.send(
                    self._topic, record, partition=partition, headers=link.headers()
                )
                sent.append((partition, reply, link))
        return {
            partition: Written(partition, reply.get(_ACK_SECONDS).offset, link)
            for partition, reply, link in sent
        }

    def _connect(self) -> DurableProducer:
        return DurableProducer(
            self._settings, compression_type="lz4", max_block_ms=5000, metadata_max_age_ms=30_000
        )


def _by_partition(batch: Batch, count: int) -> list[Batch]:
    """Splits the rows into a batch for each partition. All of a job's rows share a partition."""
    batches = [Batch() for _ in range(count)]
    for run in batch.runs:
        batches[crc32(f"{run.tenant}/{run.job_id}".encode()) % count].runs.append(run)
    for job in batch.jobs:
        batches[crc32(f"{job.tenant}/{job.job_id}".encode()) % count].jobs.append(job)
    batches[0].set_aside, batches[0].homes = batch.set_aside, batch.homes
    batches[0].calendars = batch.calendars
    batches[0].limits, batches[0].polls = batch.limits, batch.polls
    return batches


def _checkpoints_for(batch: Batch, partition: int, count: int) -> Batch:
    """Returns the batch's checkpoints, addressed to one of `count` partitions.

    Tombstones go down every partition too, so that they precede the rows of a name's next use.
    """
    addressed = [replace(each, partition=partition, partitions=count) for each in batch.checkpoints]
    return Batch(checkpoints=addressed, tombstones=batch.tombstones)


def _records(batch: Batch, origin: Batch) -> Iterator[bytes]:
    """Yields the batch as records, each of which says where and when `origin` was read."""
    only = partial(Batch, cell=origin.cell, read_at=origin.read_at)
    yield from _encode_within_limits(batch.calendars, lambda rows: only(calendars=rows))
    yield from _encode_within_limits(batch.jobs, lambda rows: only(jobs=rows))
    yield from _encode_within_limits(batch.runs, lambda rows: only(runs=rows))
    yield from _encode_within_limits(batch.set_aside, lambda rows: only(set_aside=rows))
    yield from _encode_within_limits(batch.homes, lambda rows: only(homes=rows))
    yield from _encode_within_limits(batch.limits, lambda rows: only(limits=rows))
    yield from _encode_within_limits(batch.polls, lambda rows: only(polls=rows))
    yield from _encode_within_limits(batch.tombstones, lambda rows: only(tombstones=rows))
    yield from _encode_within_limits(batch.checkpoints, lambda rows: only(checkpoints=rows))


def _encode_within_limits(rows: list[Row], wrap: Callable[[list[Row]], Batch]) -> Iterator[bytes]:
    """Yields the rows as records of bounded size. The API's limits keep any one row below that."""
    for start in range(0, len(rows), _RECORD_ROWS):
        some = rows[start : start + _RECORD_ROWS]
        if len(record := encode(wrap(some))) <= _RECORD_BYTES or len(some) == 1:
            yield record
        else:
            yield from _encode_within_limits(some[: len(some) // 2], wrap)
            yield from _encode_within_limits(some[len(some) // 2 :], wrap)
