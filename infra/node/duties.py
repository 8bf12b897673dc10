"""The duties process, which runs each cell's background passes on threads of their own."""

import logging
import signal
import threading
from collections.abc import Callable, Mapping
from functools import partial
from time import monotonic
from typing import NamedTuple

from commands.duties.expander import expand_unless_planning
from commands.duties.planner import Planner
from commands.duties.pruner import Pruner
from commands.duties.reaper import Reaper
from commands.duties.replanner import Replanner
from commands.duties.sweeper import Sweeper
from commands.erasure.eraser import Eraser
from commands.leases import has_unrecorded_outage
from commands.moves.recovery import recover_stalled_moves
from commands.store_outage import StoreOutageLog
from domain.errors import Unavailable
from domain.times import DAY
from infra import metrics
from infra.node.interpreter import tune_interpreter
from infra.node.pass_monitor import PassMonitor
from infra.postgres.admin import status, vacuum
from infra.postgres.store import PostgresStore
from infra.settings import Settings

log = logging.getLogger(__name__)


class _Duty(NamedTuple):
    name: str
    # This runs one pass, and returns True if more work is waiting.
    run: Callable[[], bool | None]
    # The thread waits this long after a pass that left no work.
    idle_seconds: float
    # After a pass that left work, the thread waits this multiple of the time that the pass took.
    rest_ratio: float = 0


def main(settings: Settings) -> None:
    """Runs the duties of every cell until SIGTERM or SIGINT."""
    tune_interpreter()
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    stores = {
        cell: PostgresStore(url, cell=cell, lease=settings.lease, connections=6)
        for cell, url in settings.cells.items()
    }
    for cell in stores:
        _DutyThreads(cell, stores, settings, stopping).start()
    # The passes work in transactions, so the process may exit without waiting for them.
    stopping.wait()


class _DutyThreads:
    """The threads that repeat one cell's duties."""

    def __init__(
        self,
        cell: str,
        stores: Mapping[str, PostgresStore],
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._cell = cell
        self._settings = settings
        self._stopping = stopping
        self._stores = stores
        self._store = stores[cell]
        self._reaper = Reaper(self._store, settings.lease, metrics.LOST_LEASES.inc)
        self._pruner = Pruner(self._store, round(settings.event_days * DAY), settings.history)
        self._outage_log = StoreOutageLog(cell)
        self._monitor = PassMonitor(cell)

    def start(self) -> None:
        store, cell = self._store, self._cell
        planner = Planner(store)
        lead_erasures = partial(store.lead, "eraser", self._settings.process_name)
        eraser = Eraser(self._stores, cell, self._delete_topics, lead_erasures)
        for duty in (
            # There are two, so that one can run Python while the other waits for Postgres.
            _Duty("planner", planner.plan, 1),
            _Duty("planner", planner.plan, 0.9),
            _Duty("reaper", self._reaper.reap, 0.2),
            _Duty("expander", partial(expand_unless_planning, store, planner), 0.5, rest_ratio=2),
            _Duty("sweeper", Sweeper(store).sweep, 0.5, rest_ratio=1),
            _Duty("replanner", Replanner(store).replan, 0.5, rest_ratio=1),
            _Duty("pruner", self._prune_if_leader, 5, rest_ratio=1),
            _Duty("moves", partial(recover_stalled_moves, self._stores, cell), 1),
            _Duty("eraser", eraser.erase, 1, rest_ratio=1),
            _Duty("vacuum", vacuum.Vacuum(store, self._settings.cells[cell]).run, 2),
            _Duty("backlog", self._measure_backlog_and_tidy_heads, 15),
        ):
            threading.Thread(target=self._repeat, args=[duty], daemon=True).start()

    def _repeat(self, duty: _Duty) -> None:
        may_work = False
        while not self._stopping.is_set():
            began, more = monotonic(), None
            try:
                may_work = may_work or self._check_store()
                more = may_work and duty.run()
                # Any duty's success ends an outage. Otherwise one failure of a duty with long
                # pauses would count as a long outage, and would put off the reaper.
                self._note_store_available()
                self._monitor.succeeded(duty.name)
            except Unavailable as error:
                self._monitor.failed(duty.name, error)
                self._reaper.note_store_unavailable()
                self._outage_log.note(error)
                may_work = False
            except Exception as error:
                self._monitor.failed(duty.name, error)
                log.exception("a background pass failed", extra={"cell": self._cell})
                self._stopping.wait(1)
            rest = (monotonic() - began) * duty.rest_ratio
            self._stopping.wait(rest if more else duty.idle_seconds)

    def _check_store(self) -> bool:
        """Returns whether a thread that has just started, or lost Postgres, may run its duty."""
        must_wait = has_unrecorded_outage(self._store)
        self._reaper.note_store_uptime(status.seconds_up(self._store))
        self._note_store_available()
        return not must_wait

    def _note_store_available(self) -> None:
        self._reaper.note_store_available()
        self._outage_log.end()

    def _prune_if_leader(self) -> bool:
        return self._store.lead("pruner", self._settings.process_name) and self._pruner.prune()

    def _delete_topics(self, tenant: str) -> None:
        if self._settings.kafka_servers:
            # This is imported late, since the Kafka client takes memory and erasures are rare.
            from infra.kafka import target_topics

            target_topics.delete_all(self._settings, tenant)

    def _measure_backlog_and_tidy_heads(self) -> None:
        metrics.BACKLOG.labels(self._cell).set(status.backlog(self._store)[0])
        vacuum.compact_heads(self._store)
