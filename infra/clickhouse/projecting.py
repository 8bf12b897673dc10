"""The projector, on ClickHouse."""

import logging
from collections.abc import Collection

from infra import metrics
from infra.clickhouse import purging
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.holds import hold_if_behind
from infra.clickhouse.migrations import require_schema
from infra.settings import Settings
from projections.batch import Batch, Tombstone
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

    def write(self, *batches: Batch, is_set_aside: bool = False) -> int:
        """Writes the batches in one insert. Returns how many rows were rejected, and set aside.

        Rows of erased tenants are dropped. With `is_set_aside` none is, because such rows do not
        say when they were read, and an erasure has already taken its own from among them.
        """
        if not self._checked:
            self.check()
        # After a failure, what answers may be another server, or one restored from a backup.
        self._checked = False
        batch = Batch()
        for each in batches if is_set_aside else purging.admit(self.clickhouse, batches):
            batch.extend(each)
        hold_if_behind(self.clickhouse, batch.checkpoints)
        rejected = project(self.clickhouse, batch)
        self._checked = True
        for aside in rejected + [each for each in batch.set_aside if each.kind == "record"]:
            log.error("Set aside a record: %s", aside.error)
            metrics.SET_ASIDE.labels("projector").inc()
        return len(rejected)

    def purged_among(self, tombstones: Collection[Tombstone]) -> list[Tombstone]:
        """Returns those of the tombstones whose rows ClickHouse has deleted."""
        return purging.purged_among(self.clickhouse, tombstones)
