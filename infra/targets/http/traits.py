"""What a process has learnt about a host that it calls. Times are monotonic seconds."""

from dataclasses import dataclass
from math import ceil, inf

# This many connections keep a fast host busy. More are opened as requests prove slow.
BASE_CONNECTIONS = 32
# An idle connection is kept this long. That is below the shortest keep-alive timeout of common
# servers, so no request crosses a server's close.
IDLE_LIMIT = 0.9
# At a host that was seen to keep a connection open for `LONG_KEEP_ALIVE`, it is kept longer.
LONG_IDLE_LIMIT, LONG_KEEP_ALIVE = 10, 20
_FAST_RESPONSE = 0.05
_RETENTION = 6 * 3600
# How long a host gets no idle connection after each canary check in a row that it fails. The first
# is short, because a server that was only busy for a moment fails too.
_PAUSES = (1, 30, 900, _RETENTION)


@dataclass(slots=True, weakref_slot=True)
class Traits:
    """How fast one host responds, and how it treats idle connections."""

    # A moving average. It is None until the first response.
    response_time: float | None = None
    # Until this time, idle connections are assumed to keep the server from its other clients.
    blocked_until: float = -inf
    # When a canary should next check whether they do.
    check_at: float = -inf
    # Whether the server leaves a used connection open for `LONG_KEEP_ALIVE`, or None if unknown.
    keeps_connections: bool | None = None
    # How often the host's last connection has been closed for being idle.
    idle_closings: int = 0
    _has_passed_check: bool = False
    _failed_checks: int = 0
    # How many connections were idle when the latest check failed.
    _blocked_by: int = 0
    _idle_limit: float = inf
    _idle_limit_until: float = -inf

    def connections_for(self, calls: int) -> int:
        """Returns how many connections it takes to start that many calls within about a second."""
        if calls <= BASE_CONNECTIONS:
            return calls
        if self.response_time is None:
            return min(calls, 2 * BASE_CONNECTIONS)
        if self.response_time < _FAST_RESPONSE:
            return BASE_CONNECTIONS
        return min(calls, max(BASE_CONNECTIONS, ceil(calls * self.response_time)))

    @property
    def tolerates_idle(self) -> bool:
        """Whether the latest canary showed that our idle connections do not block the server."""
        return self._has_passed_check and not self._failed_checks

    def keep_idle_for(self, *, is_used: bool) -> float:
        """Returns for how long a connection may stay idle.

        An unused one gets the short limit, as a server may allow less time for a first request.
        """
        is_safe = is_used and self.keeps_connections and self.tolerates_idle
        return LONG_IDLE_LIMIT if is_safe else IDLE_LIMIT

    def note_response_time(self, seconds: float) -> None:
        average = self.response_time
        self.response_time = seconds if average is None else average + (seconds - average) / 8

    def passed_check(self, idle_connections: int, now: float) -> None:
        """Notes that the server served a canary while that many of our connections were idle."""
        self.check_at, self._has_passed_check = now + _RETENTION, True
        if idle_connections >= self._blocked_by:
            self._failed_checks = self._blocked_by = 0

    def failed_check(self, idle_connections: int, now: float) -> None:
        """Notes that the server did not serve a canary, and bars idle connections for a time."""
        pause = _PAUSES[min(self._failed_checks, len(_PAUSES) - 1)]
        self.blocked_until = self.check_at = now + pause
        self._failed_checks += 1
        self._blocked_by = idle_connections

    def closed_idle_after(self, seconds: float, now: float) -> None:
        """Notes that the server closed an unused connection after that many seconds."""
        self._idle_limit, self._idle_limit_until = seconds, now + _RETENTION

    def idle_limit(self, now: float) -> float:
        """Returns how long the server leaves an unused connection open, or infinity if unknown."""
        return self._idle_limit if now < self._idle_limit_until else inf
