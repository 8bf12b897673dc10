"""Which workers have asked this process for runs, and when that is worth recording.

A busy worker asks many times a second, and recording each request would cost as much as a run. So
a worker is recorded at once when it is new, and after that once in each interval in which it asks.
"""

from collections.abc import Iterable
from typing import NamedTuple

from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.ports import Clock
from domain.times import SECOND, Duration

INTERVAL_SECONDS = 10
# A worker that was last recorded this long ago counts as new. Together with the interval this is
# under the minute for which a queue counts a worker, so one that keeps asking is never left out.
_KNOWN_SECONDS = 40

_Worker = tuple[Subscription, str]


class Poll(NamedTuple):
    """A worker's latest lease request for a queue."""

    # None for a worker that takes the runs of all tenants.
    tenant: str | None
    queue: str
    worker: str
    # How long ago it was. The store's clock turns this into a time.
    age: Duration


class PollLog:
    """The polls that have yet to be recorded in one cell."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # Both hold the time of each worker's latest poll, by the process's clock.
        self._unrecorded: dict[_Worker, float] = {}
        self._recorded: dict[_Worker, float] = {}
        self._new: set[_Worker] = set()

    def note(self, subscription: Subscription, worker: str) -> bool:
        """Notes a poll. Returns whether its worker is new, and so should be recorded at once."""
        key = subscription, worker
        self._unrecorded[key] = self._clock()
        if key in self._recorded:
            return False
        self._new.add(key)
        return True

    def take_new(self) -> list[Poll]:
        """Returns the polls of new workers, which now count as recorded."""
        return self._take(self._new)

    def take_all(self) -> list[Poll]:
        """Returns all unrecorded polls, and forgets absent workers. Call it once an interval."""
        polls = self._take(list(self._unrecorded))
        oldest = self._clock() - _KNOWN_SECONDS
        self._recorded = {key: at for key, at in self._recorded.items() if at > oldest}
        return polls

    def _take(self, keys: Iterable[_Worker]) -> list[Poll]:
        now, polls = self._clock(), []
        for key in keys:
            at = self._recorded[key] = self._unrecorded.pop(key)
            subscription, worker = key
            polls.append(
                Poll(subscription.tenant, subscription.name, worker, round((now - at) * SECOND))
            )
        self._new = set()
        return polls
