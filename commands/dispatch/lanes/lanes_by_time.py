"""A priority queue in which a lane stands once, at the time that it was last given."""

import heapq
import random

from commands.ports import Lane
from domain.times import Instant


class LanesByTime:
    def __init__(self) -> None:
        self._times: dict[Lane, Instant] = {}
        self._heap: list[tuple[Instant, float, Lane]] = []

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._times

    def put(self, lane: Lane, time: Instant) -> None:
        if self._times.get(lane) != time:
            self._times[lane] = time
            # Ties fall at random, so that processes do not all reach for the same lanes of a herd.
            heapq.heappush(self._heap, (time, random.random(), lane))

    def discard(self, lane: Lane) -> None:
        self._times.pop(lane, None)

    def has(self, lane: Lane, by: Instant) -> bool:
        return lane in self._times and self._times[lane] <= by

    def has_any_by(self, time: Instant) -> bool:
        heap = self._heap
        while heap and self._times.get(heap[0][2]) != heap[0][0]:
            heapq.heappop(heap)
        return bool(heap) and heap[0][0] <= time

    def first(self) -> Instant:
        """Valid once `has_any_by` has found a lane."""
        return self._heap[0][0]

    def take_until(self, time: Instant, limit: int | None = None) -> list[Lane]:
        lanes: list[Lane] = []
        while len(lanes) != limit and self.has_any_by(time):
            lanes.append(lane := heapq.heappop(self._heap)[2])
            del self._times[lane]
        return lanes
