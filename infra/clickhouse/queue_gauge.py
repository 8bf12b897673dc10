"""Keeps the gauge of the queues that have due runs and no worker."""

from contextlib import suppress

from domain.errors import Unavailable
from domain.times import SECOND, Duration
from infra import metrics
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.migrations import require_schema
from queries.context import QueryContext
from queries.freshness import freshness
from queries.queues import count_without_workers

_PAUSE_SECONDS = 30
_RETRY_SECONDS = 3
# Polls reach ClickHouse along with history. When that is far behind, every worker seems to be gone.
_MAX_LAG: Duration = 15 * SECOND


def step(clickhouse: ClickHouse) -> float:
    """Takes a reading if history is current. Returns the seconds to wait before the next."""
    # Whoever writes or queries is the one to report an outage.
    with suppress(Unavailable):
        as_of, now = freshness(clickhouse)
        if now - as_of > _MAX_LAG:
            return _RETRY_SECONDS
        context = QueryContext(clickhouse, None, now, require_schema(clickhouse))
        metrics.QUEUES_WITHOUT_WORKERS.set(count_without_workers(context))
    return _PAUSE_SECONDS
