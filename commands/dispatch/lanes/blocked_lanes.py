"""The lanes that a limit blocks, and when a claim should try each again."""

from commands.dispatch.claiming.allowances import Wait
from commands.dispatch.lanes.lanes_by_time import LanesByTime
from commands.dispatch.lanes.names import throttle_of
from commands.dispatch.ports import Clock
from commands.ports import Lane, Limiter
from domain.times import SECOND, Duration, Instant

# The end of a throttled attempt adds a head, which wakes the throttle's lanes. This poll is only a
# fallback.
_THROTTLE_POLL: Duration = 5 * SECOND
# The end of other attempts adds no head, so a tenant at its `max_in_flight` is polled. The interval
# is the time for which it has been at the limit, divided by this.
_POLL_DIVISOR = 8
_FASTEST_POLL: Duration = 20
_SLOWEST_POLL: Duration = SECOND // 2


class BlockedLanes:
    """Keeps lanes that wait for a rate limit or for `max_in_flight` away from claims."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # The lanes that wait for a rate, by Postgres's time of their next start.
        self._for_rates = LanesByTime()
        # The lanes that wait for an attempt to end, by the process's time of their next poll.
        self._for_in_flight = LanesByTime()
        self._by_tenant: dict[str, dict[str | None, set[Lane]]] = {}
        self._by_full: dict[Limiter, set[Lane]] = {}
        # For each tenant that is at its limit: since when, and the time of its next poll.
        self._full: dict[str, tuple[Instant, Instant]] = {}

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._for_rates or lane in self._for_in_flight

    def add(self, lane: Lane, wait: Wait, now: Instant) -> None:
        self._for_rates.discard(lane)
        self._for_in_flight.discard(lane)
        self._by_tenant.setdefault(lane.tenant, {}).setdefault(throttle_of(lane), set()).add(lane)
        if wait.full is None or wait.until > now:
            self._for_rates.put(lane, wait.until)
            return
        self._by_full.setdefault(wait.full, set()).add(lane)
        if wait.full.throttle:
            self._for_in_flight.put(lane, self._time() + _THROTTLE_POLL)
        else:
            self._for_in_flight.put(lane, self._next_poll(lane.tenant))

    def note_start(self, tenant: str) -> None:
        """Resets the tenant's poll interval, since one of its runs could start."""
        self._full.pop(tenant, None)

    def take_due(self, now: Instant) -> list[Lane]:
        """Unblocks and returns the lanes whose time for another try has come."""
        due = self._for_rates.take_until(now) + self._for_in_flight.take_until(self._time())
        return self._take(due)

    def take_after_change(self, limiter: Limiter) -> list[Lane]:
        """Unblocks and returns all lanes under a limiter whose limits have changed."""
        own = self._by_tenant.get(limiter.tenant, {})
        if limiter.throttle:
            return self._take(list(own.get(limiter.throttle, ())))
        return self._take([lane for lanes in own.values() for lane in lanes])

    def take_after_attempt_end(self, limiter: Limiter) -> list[Lane]:
        """Unblocks and returns the lanes that wait for the limiter's `max_in_flight`."""
        lanes = self._by_full.pop(limiter, ())
        return self._take([lane for lane in lanes if lane in self._for_in_flight])

    def _take(self, lanes: list[Lane]) -> list[Lane]:
        for lane in lanes:
            self._for_rates.discard(lane)
            self._for_in_flight.discard(lane)
            self._by_tenant[lane.tenant][throttle_of(lane)].discard(lane)
        return lanes

    def _next_poll(self, tenant: str) -> Instant:
        """Returns the tenant's next poll time. All its lanes share it, so that none is favoured."""
        time = self._time()
        since, poll_at = self._full.get(tenant, (time, time))
        if poll_at <= time:
            pause = (time - since) // _POLL_DIVISOR
            poll_at = time + min(max(pause, _FASTEST_POLL), _SLOWEST_POLL)
            self._full[tenant] = since, poll_at
        return poll_at

    def _time(self) -> Instant:
        return int(self._clock() * SECOND)
