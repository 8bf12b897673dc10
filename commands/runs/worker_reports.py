"""Records workers' reports, and defers large ones while a herd is being dispatched.

Recording outcomes would take the CPU from dispatching. So a worker's attempt token carries a
leeway: the seconds from its dispatch for which a report of success may wait to be recorded.
"""

import asyncio
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from commands.dispatch.dispatch import Dispatch
from commands.ports import Store
from commands.requests import Receipt
from commands.runs import outcomes
from commands.runs.outcomes import Ended
from domain.times import SECOND, Duration, Instant

_LEEWAY_SECONDS = 5
# A request with fewer reports than this is never deferred.
_MIN_DEFERRED = 100
_POLL_SECONDS = 0.05


class QueueDispatcher(Protocol):
    """The part of this process that dispatches runs to waiting workers."""

    def is_serving_a_herd(self) -> bool: ...
    def now(self) -> Instant | None:
        """Returns the time by Postgres's clock, or None if the process has no lease."""


def leeway_seconds(dispatch: Dispatch, lease_for: Duration) -> int:
    """Returns the leeway for an attempt's token.

    It is 0 if another run waits for the attempt, or if its lease or its timeout is short.
    """
    is_long = min(lease_for, dispatch.timeout) >= 2 * _LEEWAY_SECONDS * SECOND
    return _LEEWAY_SECONDS if is_long and not dispatch.is_awaited else 0


async def defer_during_herd(
    reports: list[Ended | None], dispatcher: QueueDispatcher
) -> list[Ended | None]:
    """Holds a large request of successes until the herd is dispatched or a token's leeway ends.

    None stands for a report whose attempt token cannot be read. Deferred reports are returned with
    their time of arrival as their end, so that the wait does not lengthen the attempts on record.
    """
    if len(reports) < _MIN_DEFERRED or not dispatcher.is_serving_a_herd():
        return reports
    until = min(
        (report.token.handed_at or 0) + report.token.leeway * SECOND
        if report and report.result.outcome == "succeeded"
        else 0
        for report in reports
    )
    arrival = dispatcher.now()
    while dispatcher.is_serving_a_herd() and (dispatcher.now() or until) < until:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    return [report and replace(report, ended_at=arrival) for report in reports]


def record_shared(store: Store, reports: list[Ended]) -> list[Receipt]:
    """Records a batch that holds reports of several tenants.

    A tenant's report that changes no run is answered "stale" for now. Telling it from a repeat
    costs a query, which `record` makes later in that tenant's own share of the threads. A report
    sent for all tenants is checked at once, so that a repeat is answered during another cell's
    outage.
    """
    return _record(store, reports, checks_now=lambda report: not report.tenant)


def record(store: Store, reports: list[Ended]) -> list[Receipt]:
    """Records one tenant's reports, and tells each repeat from a report that came too late."""
    return _record(store, reports, checks_now=lambda _: True)


def _record(
    store: Store, reports: list[Ended], checks_now: Callable[[Ended], bool]
) -> list[Receipt]:
    changed = outcomes.record(store, reports)
    late = {at: each for at, each in enumerate(reports) if not changed[at] and checks_now(each)}
    checked = dict(zip(late, outcomes.receive_late(store, list(late.values())), strict=True))
    return ["recorded" if changed[at] else checked.get(at, "stale") for at in range(len(reports))]
