"""Keeps the gauge of the read lag, which rises by itself from its last reading."""

from contextlib import suppress

from domain.errors import Unavailable
from domain.times import SECOND
from infra import metrics
from infra.clickhouse.client import ClickHouse
from queries.freshness import freshness

_PAUSE_SECONDS = 3


class LagGauge:
    def __init__(self, clickhouse: ClickHouse) -> None:
        self._clickhouse = clickhouse
        # Until there is an `as_of`, history is as far behind as this process is old.
        metrics.READ_LAG.set(0)

    def step(self) -> float:
        """Gives the seconds to wait before the next."""
        # Whoever writes or queries is the one to report an outage.
        with suppress(Unavailable):
            as_of, now = freshness(self._clickhouse)
            if as_of:
                metrics.READ_LAG.set(max(now - as_of, 0) / SECOND)
        return _PAUSE_SECONDS
