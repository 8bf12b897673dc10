"""The channel that carries a relay's batches through Kafka's event topic."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from domain.errors import Unavailable
from infra.kafka.chains import Receipt
from infra.kafka.clients import client_config
from infra.kafka.publisher import Publisher, Written
from infra.kafka.topics import events_topic, projectors_group
from infra.relay.channel import Gap
from infra.settings import Settings
from projections.batch import Batch, Tombstone

_POLL_SECONDS = 0.7
# No outbox row waits for a batch of only checkpoints, but recent batches are checked for gaps too.
_RECENT_BATCHES = 30


class _Commit(NamedTuple):
    """The offset that the projectors have committed in one partition, with its receipt."""

    offset: int
    metadata: str
    # Projectors of the first release write no receipts. Nor does an operator who resets the
    # offsets, but that is one jump, whereas a projector's offsets keep rising.
    by_old_projector: bool


class TopicChannel:
    """Publishes batches, and learns from the projectors' receipts which of them have arrived."""

    def __init__(self, settings: Settings, cell: str) -> None:
        self._settings = settings
        self._publisher = Publisher(settings, cell)
        self._admin: KafkaAdminClient | None = None
        self._awaited: deque[tuple[Sequence[int], list[Written]]] = deque()
        self._recent: deque[list[Written]] = deque(maxlen=_RECENT_BATCHES)
        self._commits: dict[int, _Commit] = {}
        self._poll_at = 0.0

    def send(self, batch: Batch, ids: Sequence[int]) -> None:
        ends = self._publisher.send(batch)
        self._recent.append(ends)
        if ids:
            self._awaited.append((ids, ends))

    def arrived(self) -> list[int]:
        if time.monotonic() < self._poll_at:
            return []
        self._poll_at = time.monotonic() + _POLL_SECONDS
        before, self._commits = self._commits, self._read_commits()
        receipts = {n: Receipt.read(commit.metadata) for n, commit in self._commits.items()}

        def has_arrived(end: Written) -> bool:
            if receipt := receipts.get(end.partition):
                return receipt.covers(end.link)
            commit = self._commits.get(end.partition)
            return commit is not None and commit.by_old_projector and commit.offset > end.offset

        def was_passed_over(end: Written) -> bool:
            # An offset that stands still may be from before the topic lost its end.
            commit, last = self._commits.get(end.partition), before.get(end.partition)
            moved = commit and last and commit != last and commit.offset > end.offset
            return bool(moved and receipts[end.partition] and not has_arrived(end))

        ids: list[int] = []
        while self._awaited and all(map(has_arrived, self._awaited[0][1])):
            ids += self._awaited.popleft()[0]
        oldest = self._awaited[0][1] if self._awaited else []
        for end in (end for ends in (oldest, *self._recent) for end in ends):
            if was_passed_over(end):
                raise Gap(
                    f"partition {end.partition} of {events_topic(self._settings)} lacks records"
                    f" before offset {self._commits[end.partition].offset}",
                    is_loss=not before[end.partition].by_old_projector,
                )
        return ids

    def purged_among(self, tombstones: Sequence[Tombstone]) -> list[Tombstone]:
        receipts = [Receipt.read(commit.metadata) for commit in self._commits.values()]
        return [t for t in tombstones if any(each and each.has_purged(t) for each in receipts)]

    def restart(self) -> None:
        self._publisher.begin_chain()
        self._awaited.clear()
        self._recent.clear()

    def close(self) -> None:
        self._publisher.close()
        self._close_admin()

    def _read_commits(self) -> dict[int, _Commit]:
        group, topic = projectors_group(self._settings), events_topic(self._settings)
        try:
            self._admin = self._admin or KafkaAdminClient(
                **client_config(self._settings), request_timeout_ms=10_000
            )
            offsets = self._admin.list_group_offsets(group)[group]
        except (KafkaError, OSError) as error:
            self._close_admin()
            raise Unavailable(
                f"Kafka did not tell the offsets of the group {group} ({type(error).__name__})"
            ) from error
        commits = {}
        for (its_topic, partition), committed in offsets.items():
            if its_topic == topic:
                offset, metadata = committed.offset, committed.metadata
                last = self._commits.get(partition)
                old = last and not (metadata or last.metadata) and offset >= last.offset
                rose = last and (offset > last.offset or last.by_old_projector)
                commits[partition] = _Commit(offset, metadata or "", bool(old and rose))
        return commits

    def _close_admin(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            with suppress(KafkaError):
                admin.close()
