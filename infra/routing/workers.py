"""Takes workers' heartbeats and reports."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from commands.ports import Store
from commands.requests import HeartbeatState, Receipt
from commands.runs import outcomes
from commands.runs.outcomes import Ended
from domain.run.attempt import Result
from domain.run.token import AttemptToken, read_token
from domain.times import SECOND
from infra.routing.cells import Cells
from infra.routing.leasing import Leasing
from infra.routing.reports import Reports

_MANY_REPORTS = 100


class Workers:
    def __init__(self, cells: Cells, leasing: Leasing) -> None:
        self._leasing = leasing
        self._reports = Reports[Ended, Receipt](
            cells, _record_shared, _record, lambda report: report.token.run_id, "stale"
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
        if len(reports) >= _MANY_REPORTS and self._leasing.is_serving_a_herd():
            reports = await self._defer(reports)
        return await self._reports.submit(tenant, reports)

    async def _defer(self, reports: list[Ended | None]) -> list[Ended | None]:
        """Wait until a herd has been dispatched, for as long as the reports' tokens allow."""
        until = min(
            (report.token.handed_at or 0) + report.token.leeway * SECOND
            if report and report.result.outcome == "succeeded"
            else 0
            for report in reports
        )
        leasing, arrival = self._leasing, self._leasing.now()
        while leasing.is_serving_a_herd() and (leasing.now() or until) < until:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return [report and replace(report, ended_at=arrival) for report in reports]


def _record_shared(store: Store, reports: list[Ended]) -> list[Receipt]:
    """A tenant's late reports cost a query each, and are left to its own turn.

    The operator's are not, so that a repeat is answered while another cell is away.
    """
    receipts: list[Receipt] = []
    for report, changed in zip(reports, outcomes.record(store, reports), strict=True):
        if changed:
            receipts.append("recorded")
        else:
            receipts.append("stale" if report.tenant else outcomes.receive_late(store, report))
    return receipts


def _record(store: Store, reports: list[Ended]) -> list[Receipt]:
    return [
        "recorded" if changed else outcomes.receive_late(store, report)
        for report, changed in zip(reports, outcomes.record(store, reports), strict=True)
    ]
