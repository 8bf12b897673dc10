"""Records what a process has to say of its attempts, in batches, however long that takes."""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic

from commands import outcomes
from commands.outcomes import AttemptReport
from domain.refusals import Unavailable
from infra import metrics
from infra.node.fair_queue import FairQueue
from infra.node.store_threads import StoreThreads

log = logging.getLogger(__name__)

_BATCH = 1000
# All in seconds.
_GATHER_URGENT = 0.005
_GATHER = 0.1
_STEP_ASIDE = 3
_RETRY = 0.2


class Recorder:
    def __init__(
        self,
        threads: StoreThreads,
        is_sending: Callable[[], bool],
        forward: Callable[[str, list[AttemptReport]], None],
    ) -> None:
        """`forward` gets a tenant's reports that changed nothing."""
        self._forward = forward
        self._threads = threads
        self._is_sending = is_sending
        self._urgent: FairQueue[tuple[str, AttemptReport]] = FairQueue()
        self._patient: FairQueue[tuple[str, AttemptReport]] = FairQueue()
        self._patient_since = 0.0
        self._hurry = False
        self._task: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._urgent) + len(self._patient)

    def add(self, tenant: str, report: AttemptReport, *, urgent: bool) -> None:
        if not urgent and not self._patient:
            self._patient_since = monotonic()
        (self._urgent if urgent else self._patient).put(tenant, (tenant, report))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    async def flush(self) -> None:
        """Waits for as long as Postgres is away."""
        self._hurry = True
        try:
            if self._task:
                await asyncio.shield(self._task)
        finally:
            self._hurry = False

    async def _run(self) -> None:
        while len(self):
            if len(self._urgent) < _BATCH:
                await asyncio.sleep(_GATHER_URGENT)
            reports = self._urgent.take_up_to(_BATCH)
            if self._patience_is_over():
                reports += self._patient.take_up_to(_BATCH)
                if len(self._patient) < _BATCH and not self._hurry:
                    self._patient_since = monotonic()
            if reports:
                await self._store(reports)

    def _patience_is_over(self) -> bool:
        # A herd's outcomes can wait, while its requests cannot.
        in_a_herd = len(self._patient) > _BATCH and self._is_sending()
        patience = _STEP_ASIDE if in_a_herd else _GATHER
        return self._hurry or monotonic() - self._patient_since >= patience

    async def _store(self, reports: list[tuple[str, AttemptReport]]) -> None:
        while True:
            try:
                changed = await self._threads.call(
                    outcomes.record, [report for _, report in reports]
                )
            except Unavailable:
                await asyncio.sleep(_RETRY)
                continue
            except Exception:
                await self._store_around_the_fault(reports)
                return
            unheard: dict[str, list[AttemptReport]] = {}
            for (tenant, report), was_heard in zip(reports, changed, strict=True):
                if not was_heard:
                    unheard.setdefault(tenant, []).append(report)
            for tenant, own in unheard.items():
                self._forward(tenant, own)
            return

    async def _store_around_the_fault(self, reports: list[tuple[str, AttemptReport]]) -> None:
        if len(reports) > 1:
            await self._store(reports[: len(reports) // 2])
            await self._store(reports[len(reports) // 2 :])
        else:
            # The reaper will take the attempt for lost once its time is up.
            log.exception(
                "an outcome cannot be recorded", extra={"run": reports[0][1].token.run_id}
            )
            metrics.SET_ASIDE.labels("scheduler").inc()
