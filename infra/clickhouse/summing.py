"""Keeps the hourly sums up to date. Any number may run, and none need: only speed depends on it."""

import logging
import time

from domain.errors import Unavailable
from domain.times import MINUTE, Duration
from infra.clickhouse import purging
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.migrations import require_schema
from projections import hourly
from queries.freshness import freshness

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 1800

# ClickHouse holds some kilobytes for each tenant in each of them, and cannot put those on disk.
_HOURS_AT_ONCE = 6
# For a replica that is behind, and for servers whose clocks differ.
_MARGIN: Duration = MINUTE
_IDLE_SECONDS = 60
# So that it takes a tenth of one of ClickHouse's cores at most.
_PAUSE_TO_WORK = 9


def step(clickhouse: ClickHouse) -> float:
    """Gives the seconds to wait before the next."""
    began, more = time.monotonic(), False
    try:
        more = sum_some_hours(clickhouse) == _HOURS_AT_ONCE
    except Unavailable as error:
        # The pause holds all the same, since the failure may have come after much work.
        log.info("Hours will be summed later: %s", error)
    return max((time.monotonic() - began) * _PAUSE_TO_WORK, 0 if more else _IDLE_SECONDS)


def sum_some_hours(
    clickhouse: ClickHouse, limit: int = _HOURS_AT_ONCE, margin: Duration = _MARGIN
) -> int:
    """Gives how many there were."""
    history = require_schema(clickhouse)
    until = freshness(clickhouse)[1] - margin
    rows = clickhouse.rows(hourly.unsummed_hours(until, history, limit), bounded=False)
    if hours := [row["hour"] for row in rows]:
        for statement in hourly.sum_hours(f"`{clickhouse.layout.database}`.", hours, until):
            clickhouse.execute(statement)
        purging.delete_late_sums(clickhouse, until)
    return len(hours)
