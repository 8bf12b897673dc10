"""Logs an outage of a cell's Postgres once, however many passes fail during it."""

import logging
from time import monotonic

log = logging.getLogger(__name__)


class StoreOutageLog:
    """Writes one line when a cell's Postgres becomes unavailable, and one when it is back."""

    def __init__(self, cell: str) -> None:
        self._cell = cell
        self._since: float | None = None

    def note(self, error: Exception) -> None:
        """Logs the error if it is the first of an outage."""
        if self._since is None:
            self._since = monotonic()
            log.warning("%s", error, extra={"cell": self._cell})

    def end(self) -> None:
        """Logs how long the outage lasted, if there was one."""
        since, self._since = self._since, None
        if since is not None:
            seconds = monotonic() - since
            log.info("Postgres is back after %.1f s", seconds, extra={"cell": self._cell})
