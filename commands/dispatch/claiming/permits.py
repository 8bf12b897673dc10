"""Reports when the attempts under a rate did start, which frees the rest of their permits."""

from collections.abc import Mapping

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import AsyncStore, Clock
from commands.ports import Limiter, Store
from domain.limits import PermitUse
from domain.times import Instant

# Seconds. A start counts for a second anyway, so its report is in no hurry.
_GATHER = 0.2


class PermitReporter:
    def __init__(self, store: AsyncStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._uses: dict[Limiter, list[PermitUse]] = {}
        self._report_at = float("-inf")

    def __bool__(self) -> bool:
        return bool(self._uses)

    def note(self, dispatch: Dispatch, started_at: Instant | None) -> None:
        """None is for an attempt that was not sent. Only the first note of an attempt counts."""
        if (permit := dispatch.permit) and not permit.is_noted:
            permit.is_noted = True
            for limiter in permit.limiters:
                self._uses.setdefault(limiter, []).append(PermitUse(permit.id, started_at))

    async def report_if_due(self) -> None:
        if self._clock() >= self._report_at:
            await self.report()

    async def report(self) -> None:
        """After an error nothing is sent again, since a repeat would free others' permits."""
        if self._uses:
            uses, self._uses = self._uses, {}
            self._report_at = self._clock() + _GATHER
            for limiter in await self._store.call(_report_starts, uses):
                self._uses.setdefault(limiter, []).extend(uses[limiter])
                self._report_at = float("-inf")


def _report_starts(store: Store, uses: Mapping[Limiter, list[PermitUse]]) -> set[Limiter]:
    """Gives the limiters that others have locked."""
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
