"""Predicts how many connections the prepared HTTP calls will need, by second and by host."""

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic

from domain.job.http_rules import Origin
from domain.times import SECOND, Instant
from infra.targets.http.known_hosts import KnownHosts

# A second that needs fewer connections than this gets them from the warm-up just before it.
SMALLEST_HERD = 2000
# Opening begins `_LEAD` seconds before a herd, and earlier still for each connection. That is
# several times the CPU time that opening takes, since the herd is being claimed meanwhile.
_LEAD = 3.0
_LEAD_PER_CONNECTION = {"http": 0.001, "https": 0.005}


@dataclass(frozen=True, slots=True)
class Herd:
    """The connections that a herd needs to each host. `due` is on the monotonic clock."""

    due: float
    connections: dict[Origin, int]
    # The tenant that each host's connections are opened for, which is the first that called it.
    tenants: dict[Origin, str]


@dataclass(slots=True)
class _Second:
    """The calls that start in one second. `begins` is on the monotonic clock."""

    begins: float
    calls: Counter[Origin] = field(default_factory=Counter)
    tenants: dict[Origin, str] = field(default_factory=dict)
    total: int = 0
    # The connections that the calls need, cached until `calls` changes.
    connections: int | None = None


class Forecast:
    """Counts the prepared calls, and converts them to connections by each host's speed."""

    def __init__(self, known: KnownHosts) -> None:
        self._known = known
        self._seconds: dict[int, _Second] = {}

    def add(self, tenant: str, origin: Origin, starts_at: Instant, now: Instant) -> bool:
        """Counts a prepared call. Returns whether its second is still to come and may be a herd."""
        key = starts_at // SECOND
        second = self._seconds.get(key)
        if second is None:
            self._forget_the_past()
            second = self._seconds[key] = _Second(monotonic() + key - now / SECOND)
        second.calls[origin] += 1
        second.tenants.setdefault(origin, tenant)
        second.total += 1
        second.connections = None
        return second.total >= SMALLEST_HERD and key * SECOND > now

    def remove(self, origin: Origin, starts_at: Instant) -> None:
        """Removes a call that will not be sent. The others go when their second is over."""
        second = self._seconds.get(starts_at // SECOND)
        if second and origin in second.calls:
            second.calls[origin] -= 1
            if not second.calls[origin]:
                del second.calls[origin], second.tenants[origin]
            second.total -= 1
            second.connections = None

    def fits(self, sockets: int) -> bool:
        """Whether that many sockets are enough for any two coming seconds in a row."""
        now = monotonic()
        coming = {key: second for key, second in self._seconds.items() if second.begins > now}
        for key, second in coming.items():
            pair = [second, coming[key + 1]] if key + 1 in coming else [second]
            # Opening early takes one more socket for each host.
            spare = sockets - max(len(each.calls) for each in pair)
            could_exceed = sum(each.total for each in pair) > spare
            if could_exceed and sum(map(self._connections, pair)) > spare:
                return False
        return sockets > 0

    def may_have_herd(self) -> bool:
        """Whether any coming second has enough calls to need `SMALLEST_HERD` connections."""
        now = monotonic()
        return any(s.total >= SMALLEST_HERD and s.begins > now for s in self._seconds.values())

    def next_herd(self, now: float) -> Herd | None:
        """Returns the first herd whose opening should have begun, including its next second."""
        for key, second in sorted(self._seconds.items()):
            if second.begins <= now or second.total < SMALLEST_HERD:
                continue
            if self._connections(second) < SMALLEST_HERD:
                continue
            following = self._seconds.get(key + 1) or _Second(second.begins + 1)
            wanted = self._by_host(second.calls + following.calls)
            lead = _LEAD + sum(_LEAD_PER_CONNECTION[to.scheme] * n for to, n in wanted.items())
            if second.begins - now <= lead:
                return Herd(second.begins, wanted, following.tenants | second.tenants)
        return None

    def _connections(self, second: _Second) -> int:
        if second.connections is None:
            second.connections = sum(self._by_host(second.calls).values())
        return second.connections

    def _by_host(self, calls: Counter[Origin]) -> dict[Origin, int]:
        traits = self._known.traits
        return {origin: traits(origin).connections_for(count) for origin, count in calls.items()}

    def _forget_the_past(self) -> None:
        past = monotonic() - 1
        self._seconds = {key: each for key, each in self._seconds.items() if each.begins > past}
