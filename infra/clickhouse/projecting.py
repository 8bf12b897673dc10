"""The projector, on ClickHouse."""

import logging

from infra import metrics
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.holds import hold_if_behind
from infra.clickhouse.migrations import require_schema
from infra.settings import Settings
from projections.batch import Batch
from projections.projector import project

log = logging.getLogger(__name__)


class Projector:
    def __init__(self, settings: Settings) -> None:
        self.clickhouse = ClickHouse(settings)
        self._checked = False

    def check(self) -> None:
        """Raise Unavailable unless ClickHouse is there, with a schema that is recent enough."""
        require_schema(self.clickhouse)
        self._checked = True

    def write(self, batch: Batch) -> int:
        """Gives how many of its rows were rejected, and set aside."""
        if not self._checked:
            self.check()
        # After a failure, what answers may be another server, or one restored from a backup.
        self._checked = False
        hold_if_behind(self.clickhouse, batch.checkpoints)
        rejected = project(self.clickhouse, batch)
        self._checked = True
        for aside in rejected + [each for each in batch.set_aside if each.kind == "record"]:
            log.error("Set aside a record: %s", aside.error)
            metrics.SET_ASIDE.labels("projector").inc()
        return len(rejected)
