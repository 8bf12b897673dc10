"""Sends a report to its tenant's new cell when the old cell no longer has the run."""

import asyncio
import logging
from functools import partial

from commands.ports import BeingErased
from commands.runs import outcomes
from commands.runs.outcomes import AttemptReport
from domain.errors import Unavailable
from infra.routing.cells import Cells

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.2


class Forwarder:
    """Records such reports in the background, and retries until the tenant's cell takes them.

    It is separate from the outcome recorders, so that no tenant's outcomes wait for another
    tenant's move.
    """

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, cell: str, tenant: str, reports: list[AttemptReport]) -> None:
        """Starts forwarding reports that changed nothing in `cell`."""
        task = asyncio.create_task(self._forward(cell, tenant, reports))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def flush(self) -> None:
        """Waits for the reports that are being forwarded now."""
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _forward(self, cell: str, tenant: str, reports: list[AttemptReport]) -> None:
        while True:
            try:
                await self._cells.run_from(cell, tenant, partial(outcomes.record, reports=reports))
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            except BeingErased:
                # The runs are being deleted, so their outcomes have nowhere to go.
                pass
            except Exception:
                log.exception("outcomes cannot be recorded", extra={"tenant": tenant})
            return
