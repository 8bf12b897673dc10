"""Moves a cell's events from its outbox to ClickHouse, and sends again what does not arrive."""

import logging
import time
from contextlib import closing

from domain.errors import Unavailable
from domain.times import SECOND, Instant
from infra import metrics
from infra.postgres.outbox import Outbox, Portion
from infra.postgres.store import PostgresStore
from infra.relay.channel import Channel, Gap
from infra.relay.homes import HomeAnnouncer
from infra.relay.publishing import batch_of, event_named
from infra.settings import Settings
from projections.batch import Mark

log = logging.getLogger(__name__)

_DUTY = "relay"
_EVENTS_IN_A_PASS = 20_000
# With so much on its way the relay waits, which bounds its memory and what a gap costs to fill.
_ROWS_ON_THE_WAY, _EVENTS_ON_THE_WAY = 20_000, 1_000_000
_IDLE_SECONDS = 0.5
# A pass that carries only a mark still costs 5 ms, so a cell that has long been quiet gets fewer.
_QUIET_SECONDS, _QUIET_AFTER = 1, 10
# However few its rows, an insert costs ClickHouse a part in each table, so events are let gather.
_BUSY_SECONDS = 0.8


class Relay:
    """One for each cell leads, and the others stand by. Two at once would only repeat events."""

    def __init__(self, settings: Settings, cell: str, channel: Channel) -> None:
        self._cell, self._cells, self._lease = cell, tuple(settings.cells), settings.lease
        self._channel = channel
        self._store = PostgresStore(
            settings.cells[cell], cell=cell, lease=settings.lease, connections=1
        )
        self._outbox = Outbox(self._store)
        self._homes = HomeAnnouncer(self._store, cell)
        # The outbox rows that have been sent and have not arrived, with their sizes.
        self._sent: dict[int, int] = {}
        # The mark that went with each of them.
        self._marks: dict[int, Instant] = {}
        self._holder = settings.process_name
        self._budget = _EVENTS_IN_A_PASS
        self._renew_at = 0.0
        self._busy_at = time.monotonic()

    def step(self) -> float:
        """Pass on a portion, if this one leads. Gives the seconds to wait before the next."""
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
        self._budget = _EVENTS_IN_A_PASS
        self._delete_what_arrived()
        if portion.sizes:
            pause, self._busy_at = _BUSY_SECONDS, began
        else:
            pause = _IDLE_SECONDS if began < self._busy_at + _QUIET_AFTER else _QUIET_SECONDS
        if portion.sizes and not portion.is_all:
            return 0
        return max(began + pause - time.monotonic(), 0)

    def close(self) -> None:
        """Let a standby take over at once."""
        with closing(self._store):
            self._resign()

    def _send(self) -> Portion:
        sent = self._sent
        has_room = len(sent) < _ROWS_ON_THE_WAY and sum(sent.values()) < _EVENTS_ON_THE_WAY
        portion = self._outbox.next_portion(self._budget if has_room else 0, sent)
        metrics.OUTBOX_DEPTH.labels(self._cell).set(portion.depth)
        ids = list(portion.sizes)
        batch = batch_of(self._cell, self._outbox.events(ids) if ids else ())
        if len(self._cells) > 1:
            batch.homes = self._homes.news(batch)
        self._outbox.keep([event_named(aside.body) for aside in batch.set_aside])
        confirmed = self._outbox.confirmed()
        batch.marks.append(Mark(self._cell, portion.complete_to, self._cells, confirmed=confirmed))
        try:
            self._channel.send(batch, ids)
        except Unavailable:
            # A standby may be able to reach what this node cannot.
            self._resign()
            raise
        sent |= portion.sizes
        self._marks |= dict.fromkeys(ids, portion.complete_to)
        for aside in batch.set_aside:
            log.error("Set aside the event %s: %s", aside.body, aside.error)
            metrics.SET_ASIDE.labels("relay").inc()
        return portion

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
            self._outbox.delete(ids, max(map(self._marks.pop, ids)))

    def _restart(self) -> None:
        self._sent, self._marks = {}, {}
        self._channel.restart()
        self._homes.restart()

    def _leads(self) -> bool:
        if time.monotonic() >= self._renew_at:
            if not self._store.lead(_DUTY, self._holder):
                return False
            self._renew_at = time.monotonic() + self._lease / SECOND / 4
        return True

    def _resign(self) -> None:
        self._renew_at = 0
        self._store.resign(_DUTY, self._holder)
