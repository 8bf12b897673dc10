"""The claimed attempts that a process has not yet dispatched, ordered by start time."""

import heapq
from collections.abc import Iterable

from commands.dispatch.dispatch import Dispatch
from domain.run.timing import is_beyond_watermark
from domain.times import Instant


class Timeline:
    """A priority queue of attempts by start time, with at most one attempt for each run."""

    def __init__(self) -> None:
        self._by_run: dict[str, Dispatch] = {}
        self._by_time: dict[Instant, dict[str, Dispatch]] = {}
        self._times: list[Instant] = []

    def __len__(self) -> int:
        return len(self._by_run)

    def get(self, run_id: str) -> Dispatch | None:
        return self._by_run.get(run_id)

    def all(self) -> list[Dispatch]:
        return list(self._by_run.values())

    def add(self, dispatches: Iterable[Dispatch]) -> None:
        for dispatch in dispatches:
            if (together := self._by_time.get(dispatch.starts_at)) is None:
                together = self._by_time[dispatch.starts_at] = {}
                heapq.heappush(self._times, dispatch.starts_at)
            together[dispatch.run_id] = self._by_run[dispatch.run_id] = dispatch

    def remove(self, dispatch: Dispatch) -> None:
        """Removes this very attempt, if it is there. A later claim of the same run stays."""
        if self._by_run.get(dispatch.run_id) is dispatch:
            del self._by_run[dispatch.run_id]
            del self._by_time[dispatch.starts_at][dispatch.run_id]

    def next(self) -> tuple[Instant, int] | None:
        """Returns the earliest start time, and the number of attempts that start then."""
        while self._times and not self._by_time[self._times[0]]:
            del self._by_time[heapq.heappop(self._times)]
        return (self._times[0], len(self._by_time[self._times[0]])) if self._times else None

    def take_until(self, watermark: Instant) -> list[Dispatch]:
        """Removes and returns the attempts that start at or before `watermark`, earliest first."""
        due: list[Dispatch] = []
        while self._times and not is_beyond_watermark(self._times[0], watermark):
            due += self._by_time.pop(heapq.heappop(self._times)).values()
        for dispatch in due:
            del self._by_run[dispatch.run_id]
        return due
