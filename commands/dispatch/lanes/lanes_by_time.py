"""A priority queue of lanes, ordered by time."""

import heapq
import random

from commands.ports import Lane
from domain.times import Instant


class LanesByTime:
    """Holds each lane once, at the time that it was last put with."""

    def __init__(self) -> None:
        self._times: dict[Lane, Instant] = {}
        self._heap: list[tuple[Instant, float, Lane]] = []

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._times

    def put(self, lane: Lane, time: Instant) -> None:
        if self._times.get(lane) != time:
            self._times[lane] = time
            # Ties are broken at random, so that processes do not compete for the same lanes.
            heapq.heappush(self._heap, (time, random.random(), lane))

    def discard(self, lane: Lane) -> None:
        self._times.pop(lane, None)

    def has(self, lane: Lane, by: Instant) -> bool:
        """Whether the lane is in the queue with a time no later than `by`."""
        return lane in self._times and self._times[lane] <= by

    def has_any_by(self, time: Instant) -> bool:
        """Whether any lane has a time no later than `time`."""
        heap = self._heap
        while heap and self._times.get(heap[0][2]) != heap[0][0]:
            heapq.heappop(heap)
        return bool(heap) and heap[0][0] <= time

    def first(self) -> Instant:
        """Returns the earliest time. It is valid only right after `has_any_by` returned True."""
        return self._heap[0][0]

    def take_until(self, time: Instant, limit: int | None = None) -> list[Lane]:
        """Removes and returns up to `limit` lanes with a time up to `time`, earliest first."""
        lanes: list[Lane] = []
        while len(lanes) != limit and self.has_any_by(time):
            lanes.append(lane := heapq.heappop(self._heap)[2])
            del self._times[lane]
        return lanes
