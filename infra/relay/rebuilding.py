"""Fills the read models from the event store, and gives what was set aside another try.

Both are safe while the system runs, since a row only ever replaces an equal or older version.
"""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass

from domain.ids import FIRST_ID, is_run_id, time_of
from domain.times import Instant
from infra.clickhouse.projecting import Projector
from infra.postgres.outbox import Outbox, Stored
from infra.relay.publishing import batch_of
from projections.batch import Batch, decode

_EVENTS_AT_ONCE = 10_000
_REPLAYS_AT_ONCE = 100


@dataclass
class Progress:
    """How far the walk over a cell's events has come."""

    stream: str = FIRST_ID
    version: int = 0
    events: int = 0
    set_aside: int = 0
    # The time in the id of the oldest run that was met.
    oldest: Instant | None = None

    def passing(self, events: Iterator[Stored]) -> Iterator[Stored]:
        for event in events:
            self.stream, self.version = event[:2]
            self.events += 1
            if self.oldest is None and is_run_id(self.stream):
                self.oldest = time_of(self.stream)
            yield event


def rebuild(
    cell: str, outbox: Outbox, projector: Projector, stream: str = FIRST_ID
) -> Iterator[Progress]:
    """From that stream on. It yields each time that all it has passed is written."""
    progress = Progress(stream)
    while True:
        before = progress.events
        events = outbox.events_after(progress.stream, progress.version, _EVENTS_AT_ONCE)
        batch = batch_of(cell, progress.passing(events))
        progress.set_aside += len(batch.set_aside) + projector.write(batch)
        yield progress
        if progress.events - before < _EVENTS_AT_ONCE:
            return


def replay_set_aside(outboxes: dict[str, Outbox], projector: Projector) -> tuple[int, int]:
    """Gives how many were projected after all, and how many are still set aside."""
    clickhouse, layout = projector.clickhouse, projector.clickhouse.layout
    replayed, after = 0, -1
    while rows := clickhouse.rows(
        f"SELECT digest, kind, body FROM set_aside FINAL WHERE digest > {after}"
        f" ORDER BY digest LIMIT {_REPLAYS_AT_ONCE}"
    ):
        after = rows[-1]["digest"]
        batches = {row["digest"]: _again(row["kind"], row["body"], outboxes) for row in rows}
        # Deleted only once it is written, so that an interruption loses nothing.
        done = [
            digest
            for digest, batch in batches.items()
            if batch is not None and not batch.set_aside and not projector.write(batch)
        ]
        if done:
            clickhouse.execute(
                f"ALTER TABLE {layout.stored('set_aside')} {layout.everywhere}"
                f" DELETE WHERE digest IN {done} SETTINGS mutations_sync = 2"
            )
        replayed += len(done)
    return replayed, clickhouse.rows("SELECT count() AS n FROM set_aside FINAL")[0]["n"]


def _again(kind: str, body: str, outboxes: dict[str, Outbox]) -> Batch | None:
    """None for an event that is out of reach."""
    if kind == "record":
        return decode(b64decode(body))
    cell, stream, version = body.split("/")
    if cell not in outboxes:
        return None
    events = list(outboxes[cell].events_after(stream, int(version) - 1, 1))
    return batch_of(cell, events) if events and events[0][:2] == (stream, int(version)) else None
