"""Reads the attempt tokens in workers' heartbeats and reports, and submits them to the cells."""

from collections.abc import Sequence

from commands.requests import HeartbeatState, Receipt
from commands.runs import outcomes, worker_reports
from commands.runs.outcomes import Ended
from domain.run.attempt import Result
from domain.run.token import AttemptToken, read_token
from infra.routing.cells import Cells
from infra.routing.leasing import Leasing
from infra.routing.reports import Reports


class Workers:
    """Answers each heartbeat and report. One whose attempt token cannot be read is stale."""

    def __init__(self, cells: Cells, leasing: Leasing) -> None:
        self._leasing = leasing
        self._reports = Reports[Ended, Receipt](
            cells,
            worker_reports.record_shared,
            worker_reports.record,
            lambda report: report.token.run_id,
            "stale",
        )
        self._beats = Reports[tuple[str | None, AttemptToken], HeartbeatState](
            cells, outcomes.heartbeat, outcomes.heartbeat, lambda beat: beat[1].run_id, "stale"
        )

    async def heartbeat(self, tenant: str | None, tokens: Sequence[str]) -> list[HeartbeatState]:
        beats = [(tenant, token) if (token := read_token(text)) else None for text in tokens]
        return await self._beats.submit(tenant, beats)

    async def report(
        self, tenant: str | None, results: Sequence[tuple[str, Result]]
    ) -> list[Receipt]:
        reports = [
            Ended(token, result, tenant) if (token := read_token(text)) else None
            for text, result in results
        ]
        reports = await worker_reports.defer_during_herd(reports, self._leasing)
        return await self._reports.submit(tenant, reports)
