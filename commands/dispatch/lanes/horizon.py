"""Decides how far ahead to claim: a few seconds as a rule, and further for a herd."""

from commands.dispatch.lanes.ready_lanes import ReadyLanes
from commands.dispatch.ports import AsyncStore, Clock
from commands.ports import Store
from domain.times import SECOND, Duration, Instant

# A herd is claimed earlier by this many milliseconds for each run. Claiming a run takes about a
# fifth of that, so the herd is claimed with CPU to spare, and in time to open its connections.
_LEAD_FOR_A_RUN = 0.5
_SMALLEST_HERD = 2000
_LONGEST_LEAD: Duration = 60 * SECOND
# Seconds between counts of the coming runs: a fixed part, and a part for each run that was counted.
_RECOUNT, _RECOUNT_FOR_A_RUN = 3, 0.0001


class Horizon:
    """Counts the runs of the coming minute, to find herds that must be claimed early."""

    def __init__(self, store: AsyncStore, clock: Clock, usual: Duration) -> None:
        self._store = store
        self._clock = clock
        self._usual = usual
        # The size of each coming herd, by the second in which it is due.
        self._herds: dict[Instant, int] = {}
        self._recount_at = float("-inf")

    async def at(self, now: Instant, lanes: ReadyLanes) -> Instant:
        """Returns the time up to which the runs of these lanes should be claimed now."""
        if self._clock() >= self._recount_at and lanes.next_ahead(now + _LONGEST_LEAD):
            counts = await self._store.call(_count, now + self._usual, now + _LONGEST_LEAD)
            self._herds = {second: n for second, n in counts.items() if n >= _SMALLEST_HERD}
            self._recount_at = self._clock() + _RECOUNT + sum(counts.values()) * _RECOUNT_FOR_A_RUN
        ends = [
            second + SECOND - 1
            for second, runs in self._herds.items()
            if second - now <= self._usual + runs * _LEAD_FOR_A_RUN
        ]
        return max([now + self._usual, *ends])


def _count(store: Store, start: Instant, end: Instant) -> dict[Instant, int]:
    with store.session() as session:
        return session.runs.count_by_second(start, end, int(_LONGEST_LEAD / _LEAD_FOR_A_RUN))
