"""Writes batches to the event topic."""

import secrets
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar
from zlib import crc32

from kafka.errors import KafkaError
from msgspec.structs import replace

from domain.errors import Unavailable
from infra.kafka.chains import Link
from infra.kafka.clients import DurableProducer
from infra.kafka.topics import events_topic
from infra.settings import MAIN_CELL, Settings
from projections.batch import Batch, encode

Row = TypeVar("Row")

_RECORD_ROWS = 500
# Half of what a broker takes by default.
_RECORD_BYTES = 500_000
_PATIENCE_SECONDS = 10


class Written(NamedTuple):
    partition: int
    offset: int
    link: Link


class Publisher:
    """A record holds many rows, since each record costs more than a row does."""

    def __init__(self, settings: Settings, cell: str = MAIN_CELL) -> None:
        self._settings, self._cell = settings, cell
        self._topic = events_topic(settings)
        self._producer: DurableProducer | None = None
        self.begin_chain()

    def begin_chain(self) -> None:
        self._chain = secrets.token_hex(6)
        # How many records each partition has had.
        self._counts: list[int] = []

    def send(self, batch: Batch) -> list[Written]:
        """Return once the brokers have it all. Gives its last record in each partition."""
        try:
            producer = self._producer = self._producer or self._connect()
            count = len(producer.partitions_for(self._topic))
            self._counts = self._counts or [0] * count
            if len(self._counts) != count:
                # A gap in a partition that is gone would never show.
                self.begin_chain()
                raise Unavailable(f"the topic {self._topic} now has {count} partitions")
            # Marks wait for the rows, so that no failure can leave one ahead of them.
            rows = self._deliver(producer, _shares(batch, count))
            marks = [
                Batch(marks=[replace(mark, partition=n, partitions=count) for mark in batch.marks])
                for n in range(count)
            ]
            return list((rows | self._deliver(producer, marks)).values())
        except (KafkaError, OSError) as error:
            # With the producer go the records that it holds, so memory stays flat.
            self.close()
            raise Unavailable(
                f"Kafka did not take the events ({type(error).__name__}); if it is up and lacks"
                f" the topic {self._topic}, run `tickwell migrate`"
            ) from error

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(0)

    def _deliver(self, producer: DurableProducer, shares: list[Batch]) -> dict[int, Written]:
        sent = []
        for partition, share in enumerate(shares):
            for record in _records(share):
                link = Link(self._cell, self._chain, self._counts[partition])
                self._counts[partition] += 1
                reply = producer.send(
                    self._topic, record, partition=partition, headers=link.headers()
                )
                sent.append((partition, reply, link))
        return {
            partition: Written(partition, reply.get(_PATIENCE_SECONDS).offset, link)
            for partition, reply, link in sent
        }

    def _connect(self) -> DurableProducer:
        return DurableProducer(
            self._settings, compression_type="lz4", max_block_ms=5000, metadata_max_age_ms=30_000
        )


def _shares(batch: Batch, count: int) -> list[Batch]:
    """Each partition's rows. All of a job's go down the same one."""
    shares = [Batch() for _ in range(count)]
    for run in batch.runs:
        shares[crc32(f"{run.tenant}/{run.job_id}".encode()) % count].runs.append(run)
    for job in batch.jobs:
        shares[crc32(f"{job.tenant}/{job.job_id}".encode()) % count].jobs.append(job)
    shares[0].set_aside, shares[0].homes = batch.set_aside, batch.homes
    return shares


def _records(batch: Batch) -> Iterator[bytes]:
    yield from _fitted(batch.jobs, lambda rows: Batch(jobs=rows))
    yield from _fitted(batch.runs, lambda rows: Batch(runs=rows))
    yield from _fitted(batch.set_aside, lambda rows: Batch(set_aside=rows))
    yield from _fitted(batch.homes, lambda rows: Batch(homes=rows))
    yield from _fitted(batch.marks, lambda rows: Batch(marks=rows))


def _fitted(rows: list[Row], wrap: Callable[[list[Row]], Batch]) -> Iterator[bytes]:
    """Records that are small enough. The API's limits keep any one row well below that."""
    for start in range(0, len(rows), _RECORD_ROWS):
        some = rows[start : start + _RECORD_ROWS]
        if len(record := encode(wrap(some))) <= _RECORD_BYTES or len(some) == 1:
            yield record
        else:
            yield from _fitted(some[: len(some) // 2], wrap)
            yield from _fitted(some[len(some) // 2 :], wrap)
