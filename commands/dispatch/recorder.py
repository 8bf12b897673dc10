"""Stores a process's reports on its attempts in batches, and retries through outages."""

import asyncio
import logging
from collections.abc import Callable

from msgspec import Struct

from commands.dispatch.ports import Cell, Process
from commands.fairness.fair_queue import FairQueue
from commands.runs import outcomes
from commands.runs.outcomes import AttemptReport
from domain.errors import Unavailable

log = logging.getLogger(__name__)

_BATCH = 1000
# The times below are in seconds.
_GATHER_URGENT = 0.005
_GATHER = 0.1
_DEFER_IN_A_HERD = 3
_RETRY = 0.2


class _Pending(Struct, eq=False, gc=False):
    tenant: str
    report: AttemptReport


class OutcomeRecorder:
    """Queues reports and stores them, round-robin over tenants and urgent ones first."""

    def __init__(self, cell: Cell, process: Process, is_sending: Callable[[], bool]) -> None:
        """While `is_sending`, a herd's outcomes are deferred, to leave the CPU to sending."""
        self._cell = cell
        self._clock = process.clock
        self._metrics = process.metrics
        self._is_sending = is_sending
        self._urgent: FairQueue[str, _Pending] = FairQueue()
        self._deferrable: FairQueue[str, _Pending] = FairQueue()
        self._deferred_since = 0.0
        self._has_reports = asyncio.Event()
        self._storing = asyncio.Lock()

    def __len__(self) -> int:
        return len(self._urgent) + len(self._deferrable)

    def add(self, tenant: str, report: AttemptReport, *, urgent: bool) -> None:
        """Queues a report. It is `urgent` if something waits for it, such as the job's next run."""
        if not urgent and not self._deferrable:
            self._deferred_since = self._clock()
        (self._urgent if urgent else self._deferrable).put(tenant, _Pending(tenant, report))
        self._has_reports.set()

    async def run(self) -> None:
        """Stores reports as they are added, until the task is cancelled."""
        while True:
            await self._has_reports.wait()
            if len(self._urgent) < _BATCH:
                await asyncio.sleep(_GATHER_URGENT)
            await self.record_batch()
            if not self:
                self._has_reports.clear()

    async def flush(self) -> None:
        """Stores all queued reports. It waits for as long as Postgres is unavailable."""
        await self.record_batch(defer=False)
        while self:
            await self.record_batch(defer=False)

    async def record_batch(self, *, defer: bool = True) -> None:
        """Stores one batch. With `defer`, reports that are not urgent may wait for a later one."""
        async with self._storing:
            reports = self._urgent.take_up_to(_BATCH)
            if not (defer and self._should_defer()):
                reports += self._deferrable.take_up_to(_BATCH)
                if len(self._deferrable) < _BATCH:
                    self._deferred_since = self._clock()
            if reports:
                await self._store(reports)

    def _should_defer(self) -> bool:
        in_a_herd = len(self._deferrable) > _BATCH and self._is_sending()
        return self._clock() - self._deferred_since < (_DEFER_IN_A_HERD if in_a_herd else _GATHER)

    async def _store(self, reports: list[_Pending]) -> None:
        while True:
            try:
                changed = await self._cell.outcomes.call(
                    outcomes.record, [each.report for each in reports]
                )
                break
            except Unavailable:
                await asyncio.sleep(_RETRY)
            except Exception:
                await self._store_in_halves(reports)
                return
        unknown_here: dict[str, list[AttemptReport]] = {}
        for pending, was_recorded in zip(reports, changed, strict=True):
            if not was_recorded:
                unknown_here.setdefault(pending.tenant, []).append(pending.report)
        for tenant, own in unknown_here.items():
            self._cell.forward(tenant, own)

    async def _store_in_halves(self, reports: list[_Pending]) -> None:
        """Bisects a failed batch to find the report at fault, and stores all the others."""
        if len(reports) > 1:
            await self._store(reports[: len(reports) // 2])
            await self._store(reports[len(reports) // 2 :])
        else:
            # The reaper will end the attempt as lost once its claim has expired.
            run_id = reports[0].report.token.run_id
            log.exception("an outcome cannot be recorded", extra={"run": run_id})
            self._metrics.count_unrecorded_outcome()
