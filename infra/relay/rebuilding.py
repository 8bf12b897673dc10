"""Fills the read models from the event store, and gives what was set aside another try.

Both are safe while the system runs, since a row only ever replaces an equal or older version.
"""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from domain.ids import FIRST_ID, is_run_id, time_of
from domain.times import Instant
from infra.clickhouse import holds, purging
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.projecting import Projector
from infra.postgres.outbox import Outbox, Stored
from infra.postgres.store import PostgresStore
from infra.relay.publishing import batch_of, event_named
from projections.batch import Batch, Checkpoint, decode

_EVENTS_AT_ONCE = 10_000
_REPLAYS_AT_ONCE = 100


@dataclass
class Progress:
    """How far the walk over a cell's events has come."""

    stream: str = FIRST_ID
    version: int = 0
    events: int = 0
    set_aside: int = 0
    # This is the time in the id of the oldest run that the walk has met.
    oldest: Instant | None = None

    def track(self, events: Iterator[Stored]) -> Iterator[Stored]:
        """Yields the events, and notes each one as passed."""
        for event in events:
            self.stream, self.version = event[:2]
            self.events += 1
            if self.oldest is None and is_run_id(self.stream):
                self.oldest = time_of(self.stream)
            yield event


def rebuild(
    cell: str, outbox: Outbox, projector: Projector, stream: str = FIRST_ID
) -> Iterator[Progress]:
    """Projects the cell's events from that stream on, and yields after writing each page."""
    if stream == FIRST_ID:
        _begin(cell, outbox, projector)
    progress = Progress(stream)
    while True:
        before = progress.events
        read_at = outbox.now()
        events = outbox.events_after(progress.stream, progress.version, _EVENTS_AT_ONCE)
        batch = batch_of(cell, progress.track(events))
        batch.cell, batch.read_at = cell, read_at
        outbox.keep([event_named(aside.body) for aside in batch.set_aside])
        progress.set_aside += len(batch.set_aside) + projector.write(batch)
        yield progress
        if progress.events - before < _EVENTS_AT_ONCE:
            holds.end_rebuild(projector.clickhouse, cell)
            return


def restore_tombstones(stores: Mapping[str, PostgresStore], clickhouse: ClickHouse) -> None:
    """Erases from a new or restored ClickHouse the tenants that were erased without it.

    Call it before any cell is rebuilt, since it also deletes the rows of such a name's next use.
    """
    tombstones = []
    for cell, store in stores.items():
        with store.session() as session:
            tombstones += session.erasures.confirmed(cell)
    purging.store(clickhouse, tombstones)
    purged = set(purging.purged_among(clickhouse, tombstones))
    purging.purge(clickhouse, [each for each in tombstones if each not in purged])


def _begin(cell: str, outbox: Outbox, projector: Projector) -> None:
    """Notes that a rebuild has begun, after checking whether ClickHouse has lost history.

    Otherwise a projector could notice the loss after this rebuild has repaired it, and hold `as_of`
    back for nothing.
    """
    confirmed = outbox.confirmed()
    # A checkpoint with no partitions does not advance `as_of`.
    checkpoints = [Checkpoint(cell, confirmed, (cell,), partitions=0, confirmed=confirmed)]
    if holds.hold_if_behind(projector.clickhouse, checkpoints):
        projector.clickhouse.insert("marks", checkpoints)
    holds.begin_rebuild(projector.clickhouse, cell)


def replay_set_aside(outboxes: dict[str, Outbox], projector: Projector) -> tuple[int, int]:
    """Projects what was set aside again. Returns how many succeeded, and how many are left."""
    clickhouse, layout = projector.clickhouse, projector.clickhouse.layout
    replayed, after = 0, -1
    while rows := clickhouse.rows(
        f"SELECT digest, kind, body FROM set_aside FINAL WHERE digest > {after}"
        f" ORDER BY digest LIMIT {_REPLAYS_AT_ONCE}"
    ):
        after = rows[-1]["digest"]
        batches = {
            row["digest"]: _batch_to_replay(row["kind"], row["body"], outboxes) for row in rows
        }
        # A set-aside row is deleted only after its replay, so that an interruption loses nothing.
        done = [
            digest
            for digest, batch in batches.items()
            if batch is not None
            and not batch.set_aside
            and not projector.write(batch, is_set_aside=True)
        ]
        if done:
            clickhouse.execute(
                f"ALTER TABLE {layout.stored('set_aside')} {layout.everywhere}"
                f" DELETE WHERE digest IN {done} SETTINGS mutations_sync = 2"
            )
        replayed += len(done)
    # Postgres has its own list of set-aside events, which counts even if ClickHouse has lost rows.
    for cell, outbox in outboxes.items():
        for event in outbox.kept():
            batch = batch_of(cell, _stored(outbox, *event))
            projector.write(batch, is_set_aside=True)
            if not batch.set_aside:
                outbox.release(*event)
    return replayed, clickhouse.rows("SELECT count() AS n FROM set_aside FINAL")[0]["n"]


def _batch_to_replay(kind: str, body: str, outboxes: dict[str, Outbox]) -> Batch | None:
    """Returns the rows of a set-aside record or event, or None if no cell has the event."""
    if kind == "record":
        return decode(b64decode(body))
    # Every cell is searched, since the event's tenant may have moved.
    for outbox in outboxes.values():
        if events := _stored(outbox, *event_named(body)):
            return batch_of(body.partition("/")[0], events)
    return None


def _stored(outbox: Outbox, stream: str, version: int) -> list[Stored]:
    """Returns a list with that one event, or an empty list if the cell lacks it."""
    events = outbox.events_after(stream, version - 1, 1)
    return [event for event in events if event[:2] == (stream, version)]
