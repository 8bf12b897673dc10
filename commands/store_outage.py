"""Logs once that a cell's Postgres is unavailable, and once that it is back."""

import logging
from time import monotonic

log = logging.getLogger(__name__)


class StoreOutageLog:
    def __init__(self, cell: str) -> None:
        self._cell = cell
        self._since: float | None = None

    def note(self, error: Exception) -> None:
        if self._since is None:
            self._since = monotonic()
            log.warning("%s", error, extra={"cell": self._cell})

    def end(self) -> float:
        """Gives the seconds that it was away."""
        if self._since is None:
            return 0
        seconds, self._since = monotonic() - self._since, None
        log.info("Postgres is back after %.1f s", seconds, extra={"cell": self._cell})
        return seconds
