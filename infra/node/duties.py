"""The duties process: for each cell, a thread for each background pass."""

import logging
import signal
import threading
from collections.abc import Callable
from time import monotonic

from commands.duties import expander, planner, reaper
from commands.duties.pruner import Pruner
from commands.duties.sweeper import Sweeper
from commands.store_outage import StoreOutageLog
from domain.errors import Unavailable
from domain.times import DAY, SECOND
from infra import metrics
from infra.moves import arrival
from infra.node.interpreter import tune_interpreter
from infra.node.pass_monitor import PassMonitor
from infra.postgres.admin import status, vacuum
from infra.postgres.store import PostgresStore
from infra.settings import Settings

log = logging.getLogger(__name__)

# Seconds. Postgres was away, rather than one connection cut, if it did not answer for so long.
_AWAY = 0.5


def main(settings: Settings) -> None:
    tune_interpreter()
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    stores = {
        cell: PostgresStore(url, cell=cell, lease=settings.lease, connections=6)
        for cell, url in settings.cells.items()
    }
    for cell in stores:
        _Duties(cell, stores, settings, stopping).start()
    # Each pass is one transaction, so it may be cut off anywhere.
    stopping.wait()


class _Duties:
    def __init__(
        self, cell: str, stores: arrival.Stores, settings: Settings, stopping: threading.Event
    ) -> None:
        self._cell = cell
        self._settings = settings
        self._stopping = stopping
        self._stores = stores
        self._store = stores[cell]
        self._planner = planner.Planner(self._store)
        self._vacuum = vacuum.Vacuum(self._store, settings.cells[cell])
        self._pruner = Pruner(self._store, round(settings.event_days * DAY))
        self._absence = StoreOutageLog(cell)
        self._monitor = PassMonitor(cell)
        self._reap_from = self._planner_behind_at = 0.0
        self._ending_absence = threading.Lock()

    def start(self) -> None:
        # Each pass with its name, the seconds between passes that find nothing, and the rest that
        # it takes between full ones, as a multiple of their time.
        for schedule in (
            # Twice, so that one's Python runs while the other waits for Postgres.
            ("planner", self._plan, 1, 0),
            ("planner", self._plan, 0.9, 0),
            ("reaper", self._reap, 0.2, 0),
            ("expander", self._expand, 0.5, 2),
            ("sweeper", Sweeper(self._store).sweep, 0.5, 1),
            ("pruner", self._prune, 5, 1),
            ("moves", self._mend_moves, 1, 0),
            ("vacuum", self._vacuum.run, 2, 0),
            ("backlog", self._take_stock, 15, 0),
        ):
            threading.Thread(target=self._repeat, args=schedule, daemon=True).start()

    def _repeat(
        self, name: str, duty: Callable[[], bool | None], pause: float, rest: float
    ) -> None:
        may_work = False
        while not self._stopping.is_set():
            began, more = monotonic(), None
            try:
                may_work = may_work or self._a_scheduler_is_back()
                more = may_work and duty()
                # Or one slow duty's failure would pass for an absence, and put off all reaping.
                self._end_absence()
                self._monitor.succeeded(name)
            except Unavailable as error:
                self._monitor.failed(name, error)
                self._absence.note(error)
                may_work = False
            except Exception as error:
                self._monitor.failed(name, error)
                log.exception("a background pass failed", extra={"cell": self._cell})
                self._stopping.wait(1)
            self._stopping.wait((monotonic() - began) * rest if more else pause)

    def _a_scheduler_is_back(self) -> bool:
        """An outage must be on record before anything is planned."""
        with self._store.session() as session:
            silent = session.present().silent_since is not None
        # This process may be younger than the absence.
        grace = self._settings.lease / SECOND - status.seconds_up(self._store)
        self._reap_from = max(self._reap_from, monotonic() + grace)
        self._end_absence()
        return not silent

    def _end_absence(self) -> None:
        # The reaper's thread must not find the absence over before `_reap_from` has moved.
        with self._ending_absence:
            if self._absence.end() >= _AWAY:
                # Nobody could renew meanwhile, so holders get one lease to do so.
                self._reap_from = monotonic() + self._settings.lease / SECOND

    def _plan(self) -> bool:
        if more := self._planner.plan():
            self._planner_behind_at = monotonic()
        return more

    def _reap(self) -> bool:
        may_reap = monotonic() >= self._reap_from
        if may_reap:
            metrics.LOST_LEASES.inc(reaper.reap_leases(self._store))
        running_too = may_reap and not reaper.follows_an_outage(self._store, self._settings.lease)
        return reaper.review_runs(self._store, running_too=running_too)

    def _expand(self) -> bool:
        return monotonic() > self._planner_behind_at + 0.5 and expander.expand(self._store)

    def _prune(self) -> bool:
        return self._store.lead("pruner", self._settings.process_name) and self._pruner.prune()

    def _mend_moves(self) -> None:
        arrival.mend(self._stores, self._cell)

    def _take_stock(self) -> None:
        metrics.BACKLOG.labels(self._cell).set(status.backlog(self._store)[0])
        vacuum.compact_heads(self._store)
