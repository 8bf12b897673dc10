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

# Without these, runs do not start. The failures of other passes are only counted.
_VITAL = frozenset({"planner", "reaper", "claims", "dispatches"})
# A pass keeps failing once it has failed so many times, over so many seconds.
_FAILURES, _SECONDS = 3, 3
# A broken pass still succeeds whenever it finds no work, so it must stay free of errors this long.
_CALM_SECONDS = 3


@dataclass
class _Spell:
    began: float
    failures: int = 0
    calm_at: float = 0
    is_posted: bool = False


class PassMonitor:
    """For one process's passes in one cell."""

    def __init__(self, cell: str, clock: Callable[[], float] = monotonic) -> None:
        self._cell = cell
        self._clock = clock
        self._spells: dict[str, _Spell] = {}
        self._lock = threading.Lock()

    def failed(self, name: str, error: Exception) -> None:
        metrics.FAILED_PASSES.labels(self._cell, name).inc()
        if name not in _VITAL:
            return
        with self._lock:
            now = self._clock()
            spell = self._spells.setdefault(name, _Spell(now))
            spell.failures += 1
            # Any success shows that Postgres is back.
            if not isinstance(error, Unavailable):
                spell.calm_at = now + _CALM_SECONDS
            if spell.failures >= _FAILURES and now - spell.began >= _SECONDS:
                self._post(name, spell, is_failing=True)

    def succeeded(self, name: str) -> None:
        if name not in self._spells:
            return
        with self._lock:
            spell = self._spells.get(name)
            if spell and self._clock() >= spell.calm_at:
                self._post(name, spell, is_failing=False)
                if not spell.is_posted:
                    del self._spells[name]

    def _post(self, name: str, spell: _Spell, *, is_failing: bool) -> None:
        if spell.is_posted == is_failing or FOLDER_VARIABLE not in os.environ:
            return
        file = Path(os.environ[FOLDER_VARIABLE], f"{os.getpid()}.{self._cell}.{name}.failing")
        try:
            if is_failing:
                file.touch()
            else:
                file.unlink(missing_ok=True)
            spell.is_posted = is_failing
        except OSError as error:
            log.warning("Could not tell the node how its %s fare: %s", name, error)


def failing_passes() -> dict[str, set[str]]:
    """By cell, the passes that keep failing in any of the node's processes."""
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
