"""Notices a scheduling pass that keeps failing, and tells the node's other processes.

For as long as it fails, a process keeps a file in the folder that the node's processes share. The
web processes read that folder for `/readyz`.
"""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from domain.errors import Unavailable
from infra import metrics
from infra.node.sizing import FOLDER_VARIABLE

log = logging.getLogger(__name__)

# Runs do not start without these passes. The failures of other passes are only counted.
_VITAL = frozenset({"planner", "reaper", "claims", "dispatches"})
# A pass keeps failing once it has failed this many times, over at least this many seconds.
_MIN_FAILURES, _MIN_SECONDS = 3, 3
# A broken pass still succeeds whenever it finds no work, so it must stay free of errors this long.
_RECOVERY_SECONDS = 3


@dataclass
class _Episode:
    """The failures of one pass since it last worked reliably."""

    began: float
    failures: int = 0
    recovers_at: float = 0
    is_posted: bool = False


class PassMonitor:
    """Counts the failures of one process's passes in one cell, and posts those that persist."""

    def __init__(self, cell: str, clock: Callable[[], float] = monotonic) -> None:
        self._cell = cell
        self._clock = clock
        self._episodes: dict[str, _Episode] = {}
        self._lock = threading.Lock()

    def failed(self, name: str, error: Exception) -> None:
        metrics.FAILED_PASSES.labels(self._cell, name).inc()
        if name not in _VITAL:
            return
        with self._lock:
            now = self._clock()
            episode = self._episodes.setdefault(name, _Episode(now))
            episode.failures += 1
            # After an outage no recovery time is needed: any success shows that Postgres is back.
            if not isinstance(error, Unavailable):
                episode.recovers_at = now + _RECOVERY_SECONDS
            if episode.failures >= _MIN_FAILURES and now - episode.began >= _MIN_SECONDS:
                self._post(name, episode, is_failing=True)

    def succeeded(self, name: str) -> None:
        if name not in self._episodes:
            return
        with self._lock:
            episode = self._episodes.get(name)
            if episode and self._clock() >= episode.recovers_at:
                self._post(name, episode, is_failing=False)
                if not episode.is_posted:
                    del self._episodes[name]

    def _post(self, name: str, episode: _Episode, *, is_failing: bool) -> None:
        """Creates or removes the file that says that the pass keeps failing."""
        if episode.is_posted == is_failing or FOLDER_VARIABLE not in os.environ:
            return
        file = Path(os.environ[FOLDER_VARIABLE], f"{os.getpid()}.{self._cell}.{name}.failing")
        try:
            if is_failing:
                file.touch()
            else:
                file.unlink(missing_ok=True)
            episode.is_posted = is_failing
        except OSError as error:
            log.warning("Could not tell the node how its %s fare: %s", name, error)


def failing_passes() -> dict[str, set[str]]:
    """Returns, by cell, the passes that keep failing in any of the node's processes."""
    failing: dict[str, set[str]] = {}
    if FOLDER_VARIABLE in os.environ:
        for file in Path(os.environ[FOLDER_VARIABLE]).glob("*.failing"):
            pid, cell, name = file.stem.split(".")
            if _is_alive(int(pid)):
                failing.setdefault(cell, set()).add(name)
            else:
                file.unlink(missing_ok=True)
    return failing


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
