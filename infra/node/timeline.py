"""The claims that a process holds for later, by when they start."""

import heapq
from collections.abc import Iterable

from commands.handover import Handover
from domain.times import Instant


class Timeline:
    def __init__(self) -> None:
        self._by_run: dict[str, Handover] = {}
        self._by_time: dict[Instant, dict[str, Handover]] = {}
        self._times: list[Instant] = []

    def __len__(self) -> int:
        return len(self._by_run)

    def get(self, run_id: str) -> Handover | None:
        return self._by_run.get(run_id)

    def all(self) -> list[Handover]:
        return list(self._by_run.values())

    def add(self, handovers: Iterable[Handover]) -> None:
        for handover in handovers:
            if (together := self._by_time.get(handover.starts_at)) is None:
                together = self._by_time[handover.starts_at] = {}
                heapq.heappush(self._times, handover.starts_at)
            together[handover.run_id] = self._by_run[handover.run_id] = handover

    def remove(self, handover: Handover) -> None:
        if self._by_run.get(handover.run_id) is handover:
            del self._by_run[handover.run_id]
            del self._by_time[handover.starts_at][handover.run_id]

    def next(self) -> tuple[Instant, int] | None:
        """The earliest start, and how many share it."""
        while self._times and not self._by_time[self._times[0]]:
            del self._by_time[heapq.heappop(self._times)]
        return (self._times[0], len(self._by_time[self._times[0]])) if self._times else None

    def take_until(self, time: Instant) -> list[Handover]:
        due: list[Handover] = []
        while self._times and self._times[0] <= time:
            due += self._by_time.pop(heapq.heappop(self._times)).values()
        for handover in due:
            del self._by_run[handover.run_id]
        return due
