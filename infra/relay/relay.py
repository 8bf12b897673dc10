"""Moves a cell's events from its outbox to ClickHouse, and sends again what does not arrive."""

import logging
import time
from contextlib import closing

from domain.errors import Unavailable
from domain.times import SECOND, Instant
from infra import metrics
from infra.postgres import polls
from infra.postgres.outbox import Outbox, Portion
from infra.postgres.store import PostgresStore
from infra.relay.channel import Channel, Gap
from infra.relay.homes import HomeAnnouncer
from infra.relay.publishing import batch_of, event_named, poll_rows
from infra.settings import Settings
from projections.batch import Checkpoint
from projections.published import PollRow

log = logging.getLogger(__name__)

_DUTY = "relay"
_EVENTS_PER_PASS = 20_000
# A projector's receipt names each of these that is purged, and Kafka limits a receipt's size.
_TOMBSTONES_PER_PASS = 10
# With this much in flight the relay waits, which bounds its memory and what a gap costs to fill.
_MAX_ROWS_IN_FLIGHT, _MAX_EVENTS_IN_FLIGHT = 20_000, 1_000_000
_IDLE_SECONDS = 0.5
# A pass that carries only a checkpoint still costs 5 ms, so a long-quiet cell gets fewer.
_QUIET_SECONDS, _QUIET_AFTER = 1, 10
# Even a small insert costs ClickHouse a part in each table, so events gather for this long.
_BUSY_SECONDS = 0.8


class Relay:
    """Relays one cell's outbox.

    One of a cell's relays leads, and the others stand by. Two leaders at once would only repeat
    events.
    """

    def __init__(self, settings: Settings, cell: str, channel: Channel) -> None:
        self._cell, self._cells, self._lease = cell, tuple(settings.cells), settings.lease
        self._channel = channel
        self._store = PostgresStore(
            settings.cells[cell], cell=cell, lease=settings.lease, connections=1
        )
        self._outbox = Outbox(self._store)
        self._homes = HomeAnnouncer(self._store, cell)
        # These map each outbox row in flight to its number of events, and to its checkpoint's time.
        self._sent: dict[int, int] = {}
        self._checkpoints: dict[int, Instant] = {}
        self._process_name = settings.process_name
        self._budget = _EVENTS_PER_PASS
        self._renew_at = 0.0
        self._busy_at = time.monotonic()

    def step(self) -> float:
        """Sends some of the outbox, if this relay leads. Returns the seconds to wait afterwards."""
        began = time.monotonic()
        if not self._leads():
            self._restart()
            # The leader reports the depth.
            metrics.OUTBOX_DEPTH.labels(self._cell).set(0)
            return _IDLE_SECONDS
        try:
            portion = self._send()
        except BaseException:
            self._restart()
            # After a failure, a single row finds out whether the way is clear again.
            self._budget = 1
            raise
        self._budget = _EVENTS_PER_PASS
        self._delete_what_arrived()
        if portion.sizes:
            pause, self._busy_at = _BUSY_SECONDS, began
        else:
            pause = _IDLE_SECONDS if began < self._busy_at + _QUIET_AFTER else _QUIET_SECONDS
        if portion.sizes and not portion.is_all:
            return 0
        return max(began + pause - time.monotonic(), 0)

    def close(self) -> None:
        """Resigns, so that a standby can take over at once, and closes the connection."""
        with closing(self._store):
            self._resign()

    def _send(self) -> Portion:
        sent = self._sent
        has_capacity = (
            len(sent) < _MAX_ROWS_IN_FLIGHT and sum(sent.values()) < _MAX_EVENTS_IN_FLIGHT
        )
        portion = self._outbox.next_portion(self._budget if has_capacity else 0, sent)
        metrics.OUTBOX_DEPTH.labels(self._cell).set(portion.depth)
        ids = list(portion.sizes)
        with self._store.session() as session:
            tombstones = session.erasures.unconfirmed(self._cell, _TOMBSTONES_PER_PASS)
        read_at = self._store.now()
        batch = batch_of(self._cell, self._outbox.events(ids) if ids else ())
        batch.cell, batch.read_at, batch.tombstones = self._cell, read_at, tombstones
        if len(self._cells) > 1:
            batch.homes = self._homes.unannounced(batch)
        batch.polls = self._take_polls()
        self._outbox.keep([event_named(aside.body) for aside in batch.set_aside])
        confirmed = self._outbox.confirmed()
        batch.checkpoints.append(
            Checkpoint(self._cell, portion.complete_to, self._cells, confirmed=confirmed)
        )
        try:
            self._channel.send(batch, ids)
        except Unavailable:
            # A standby may be able to reach what this node cannot.
            self._resign()
            raise
        sent |= portion.sizes
        self._checkpoints |= dict.fromkeys(ids, portion.complete_to)
        for aside in batch.set_aside:
            log.error("Set aside the event %s: %s", aside.body, aside.error)
            metrics.SET_ASIDE.labels("relay").inc()
        for tombstone in self._channel.purged_among(tombstones):
            with self._store.session() as session:
                session.erasures.confirm(tombstone)
        return portion

    def _take_polls(self) -> list[PollRow]:
        """Returns workers' polls, but for those made before their tenant's erasure was done."""
        rows = poll_rows(polls.take(self._store))
        if not rows:
            return rows
        with self._store.session() as session:
            erased_until = session.erasures.erased_until({row.tenant for row in rows})
        return [row for row in rows if row.polled_at > erased_until.get(row.tenant, 0)]

    def _delete_what_arrived(self) -> None:
        try:
            ids = self._channel.arrived()
        except Gap as gap:
            level = logging.ERROR if gap.is_loss else logging.INFO
            log.log(level, "Filling a gap in history: %s", gap, extra={"cell": self._cell})
            metrics.HISTORY_GAPS.inc(gap.is_loss)
            self._restart()
            return
        for row in ids:
            del self._sent[row]
        if ids:
            self._outbox.delete(ids, max(map(self._checkpoints.pop, ids)))

    def _restart(self) -> None:
        """Forgets what is in flight, so that the next pass starts from the oldest outbox row."""
        self._sent, self._checkpoints = {}, {}
        self._channel.restart()
        self._homes.restart()

    def _leads(self) -> bool:
        """Returns whether this relay leads, and takes or renews the lead when that is due."""
        if time.monotonic() >= self._renew_at:
            if not self._store.lead(_DUTY, self._process_name):
                return False
            self._renew_at = time.monotonic() + self._lease / SECOND / 4
        return True

    def _resign(self) -> None:
        self._renew_at = 0
        self._store.resign(_DUTY, self._process_name)
