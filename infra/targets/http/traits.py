"""What a process has learnt about the hosts that it calls. Times are monotonic seconds."""

from collections import OrderedDict
from dataclasses import dataclass
from math import ceil, inf

from domain.job.http_rules import Origin

# So many connections keep a fast host busy. More are opened as requests prove slow.
FEW = 32
# How long an idle connection is kept. The first is below the shortest keep-alive that servers are
# given, so that it is we who close. The second is for a host that was seen to allow the third.
IDLE_LIMIT, LONG_IDLE_LIMIT, LONG_KEEP_ALIVE = 0.9, 10, 20
_FAST_ANSWER = 0.05
_MOST_HOSTS = 20_000
_RETENTION = 6 * 3600
# How long a host gets no idle connection after each check in a row that it fails. The first is
# short, because a server that was only busy for a moment fails too.
_PAUSES = (1, 30, 900, _RETENTION)


@dataclass(slots=True)
class Traits:
    answer_time: float | None = None  # a moving average
    # Until then, idle connections are taken to keep the server from its other clients.
    blocked_until: float = -inf
    # When an idle connection should next be checked for that.
    check_at: float = -inf
    # Whether it leaves a used connection open for `LONG_KEEP_ALIVE`. None until that is known.
    keeps_connections: bool | None = None
    # How often a connection to it has been closed for being idle.
    idle_closings: int = 0
    _has_passed_check: bool = False
    _failed_checks: int = 0
    _blocked_by: int = 0
    _idle_limit: float = inf
    _idle_limit_until: float = -inf

    def connections_for(self, calls: int) -> int:
        """How many connections it takes to start so many calls within about a second."""
        if calls <= FEW:
            return calls
        if self.answer_time is None:
            return min(calls, 2 * FEW)
        if self.answer_time < _FAST_ANSWER:
            return FEW
        return min(calls, max(FEW, ceil(calls * self.answer_time)))

    @property
    def tolerates_idle(self) -> bool:
        """Whether its latest check showed it to serve others while our connections are idle."""
        return self._has_passed_check and not self._failed_checks

    def keep_idle_for(self, *, is_used: bool) -> float:
        """A server may allow less time for a connection's first request than between two."""
        is_safe = is_used and self.keeps_connections and self.tolerates_idle
        return LONG_IDLE_LIMIT if is_safe else IDLE_LIMIT

    def answered_in(self, seconds: float) -> None:
        average = self.answer_time
        self.answer_time = seconds if average is None else average + (seconds - average) / 8

    def passed_check(self, idle_connections: int, now: float) -> None:
        self.check_at, self._has_passed_check = now + _RETENTION, True
        if idle_connections >= self._blocked_by:
            self._failed_checks = self._blocked_by = 0

    def failed_check(self, idle_connections: int, now: float) -> None:
        pause = _PAUSES[min(self._failed_checks, len(_PAUSES) - 1)]
        self.blocked_until = self.check_at = now + pause
        self._failed_checks += 1
        self._blocked_by = idle_connections

    def closed_idle_after(self, seconds: float, now: float) -> None:
        self._idle_limit, self._idle_limit_until = seconds, now + _RETENTION

    def idle_limit(self, now: float) -> float:
        """How long the server leaves open a connection that has carried no request."""
        return self._idle_limit if now < self._idle_limit_until else inf


class KnownHosts:
    """The traits of the hosts that were used most recently."""

    def __init__(self) -> None:
        self._traits: OrderedDict[Origin, Traits] = OrderedDict()

    def traits(self, origin: Origin) -> Traits:
        traits = self._traits.get(origin)
        if traits is None:
            traits = self._traits[origin] = Traits()
            if len(self._traits) > _MOST_HOSTS:
                self._traits.popitem(last=False)
        else:
            self._traits.move_to_end(origin)
        return traits
