"""Reports when rate-limited attempts really started.

A claim counts each attempt as starting when its permit ends. The report corrects that to the real
time, or to no start at all, so that further runs may start sooner.
"""

from collections.abc import Mapping

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import AsyncStore, Clock
from commands.ports import Limiter, Store
from domain.limits import PermitUse
from domain.times import Instant

# Seconds between reports. A start counts against the rate for a second anyway, so they can wait.
_REPORT_INTERVAL = 0.2


class PermitReporter:
    """Collects the uses of permits and stores them in batches. It is true while it has any."""

    def __init__(self, store: AsyncStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._uses: dict[Limiter, list[PermitUse]] = {}
        self._report_at = float("-inf")

    def __bool__(self) -> bool:
        return bool(self._uses)

    def note(self, dispatch: Dispatch, started_at: Instant | None) -> None:
        """Notes an attempt's start, or with None that it was not sent. Repeats are ignored."""
        if (permit := dispatch.permit) and not permit.is_noted:
            permit.is_noted = True
            for limiter in permit.limiters:
                self._uses.setdefault(limiter, []).append(PermitUse(permit.id, started_at))

    async def report_if_due(self) -> None:
        if self._clock() >= self._report_at:
            await self.report()

    async def report(self) -> None:
        """Stores the noted uses. Those whose limiter is locked are kept for the next report.

        After an error none is sent again, since a repeat would free other attempts' permits.
        """
        if self._uses:
            uses, self._uses = self._uses, {}
            self._report_at = self._clock() + _REPORT_INTERVAL
            for limiter in await self._store.call(_report_starts, uses):
                self._uses.setdefault(limiter, []).extend(uses[limiter])
                self._report_at = float("-inf")


def _report_starts(store: Store, uses: Mapping[Limiter, list[PermitUse]]) -> set[Limiter]:
    """Updates the limiters' rate meters. Returns the limiters that were skipped as locked."""
    with store.transaction() as session:
        here = {limiter for limiter in uses if limiter.tenant not in session.fence.shut}
        locked = session.limiters.lock(here)
        session.limiters.set_meters(
            {
                limiter: rate.reported(meter, uses[limiter])
                for limiter, (limits, meter) in locked.items()
                if (rate := limits.rate)
            }
        )
    return here - locked.keys()
