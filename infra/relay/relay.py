"""Moves a cell's events from its outbox to Kafka, or straight to the projector."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from domain.refusals import Unavailable
from domain.times import SECOND
from infra import metrics
from infra.postgres.outbox import Outbox
from infra.postgres.store import PostgresStore
from infra.relay.publishing import batch_of
from infra.settings import Settings
from projections.batch import Batch, Mark

log = logging.getLogger(__name__)

_DUTY = "relay"
_EVENTS_IN_A_PASS = 20_000
_IDLE_SECONDS = 0.5
# A pass that carries only a mark still costs 5 ms, so a cell that has long been quiet gets fewer.
_QUIET_SECONDS, _QUIET_AFTER = 1, 10
# However few its rows, an insert costs ClickHouse a part in each table, so events are let gather.
_BUSY_SECONDS = 0.8


class Relay:
    """One for each cell leads, and the others stand by. Two at once would only repeat events."""

    def __init__(self, settings: Settings, cell: str, send: Callable[[Batch], object]) -> None:
        """`send` returns once the batch is safe, or raises Unavailable."""
        self._cell, self._cells, self._lease = cell, tuple(settings.cells), settings.lease
        self._send = send
        self._store = PostgresStore(
            settings.cells[cell], cell=cell, lease=settings.lease, connections=1
        )
        self._outbox = Outbox(self._store)
        self._holder = settings.process_name
        self._budget = _EVENTS_IN_A_PASS
        self._renew_at = 0.0
        self._busy_at = time.monotonic()

    def step(self) -> float:
        """Pass on a portion, if this one leads. Gives the seconds to wait before the next."""
        began = time.monotonic()
        if not self._leads():
            # The leader reports the depth, and a last reading must not stand here for ever.
            metrics.OUTBOX_DEPTH.labels(self._cell).set(0)
            return _IDLE_SECONDS
        # After a failure, a single row finds out whether the way is clear again.
        budget, self._budget = self._budget, 1
        portion = self._outbox.next_portion(budget)
        metrics.OUTBOX_DEPTH.labels(self._cell).set(portion.depth)
        batch = batch_of(self._cell, self._outbox.events(portion.ids) if portion.ids else ())
        batch.marks.append(Mark(self._cell, portion.complete_to, self._cells))
        try:
            self._send(batch)
        except Unavailable:
            # A standby may be able to reach what this node cannot.
            self._resign()
            raise
        if portion.ids:
            self._outbox.delete(portion.ids)
        for aside in batch.set_aside:
            log.error("Set aside the event %s: %s", aside.body, aside.error)
            metrics.SET_ASIDE.labels("relay").inc()
        self._budget = _EVENTS_IN_A_PASS
        if portion.ids:
            pause, self._busy_at = _BUSY_SECONDS, began
        else:
            pause = _IDLE_SECONDS if began < self._busy_at + _QUIET_AFTER else _QUIET_SECONDS
        return max(began + pause - time.monotonic(), 0) if portion.is_all else 0

    def close(self) -> None:
        """Let a standby take over at once."""
        with closing(self._store):
            self._resign()

    def _leads(self) -> bool:
        if time.monotonic() >= self._renew_at:
            if not self._store.lead(_DUTY, self._holder):
                return False
            self._renew_at = time.monotonic() + self._lease / SECOND / 4
        return True

    def _resign(self) -> None:
        self._renew_at = 0
        self._store.resign(_DUTY, self._holder)
