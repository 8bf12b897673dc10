"""Tells whether a process is handing a herd to workers, so that other work can be deferred."""

from math import inf

from commands.dispatch.claiming.claims import MAX_RUNS
from commands.dispatch.ports import Clock

# In seconds: the longest gap between two dispatches of one herd, and the longest that a herd lasts.
_MAX_GAP, _MAX_DURATION = 0.3, 5


class HerdDetector:
    """Takes large dispatches that follow each other closely for a herd."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._began_at = self._last_seen_at = -inf

    def note_dispatch(self, runs: int) -> None:
        if runs > MAX_RUNS // 2:
            clock = self._clock()
            if clock >= self._last_seen_at + _MAX_GAP:
                self._began_at = clock
            self._last_seen_at = clock

    def is_in_a_herd(self) -> bool:
        """Whether a herd is going on. A long backlog is none, or it would defer work for ever."""
        return self._clock() < min(self._last_seen_at + _MAX_GAP, self._began_at + _MAX_DURATION)
