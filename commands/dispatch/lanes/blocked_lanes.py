"""The lanes that a limit keeps out of line, and when each is worth another claim."""

from commands.dispatch.claiming.allowances import Wait
from commands.dispatch.lanes.lanes_by_time import LanesByTime
from commands.dispatch.lanes.names import throttle_of
from commands.dispatch.ports import Clock
from commands.ports import Lane, Limiter
from domain.times import SECOND, Duration, Instant

# The end of a throttled attempt adds a head, which wakes the lanes. Their poll is a fallback.
_THROTTLE_POLL: Duration = 5 * SECOND
# No head tells of the end of other attempts. So a tenant's limit is polled, at this part of the
# time for which it has been full.
_PART_OF_THE_WAIT = 8
_FASTEST_POLL: Duration = 20
_SLOWEST_POLL: Duration = SECOND // 2


class BlockedLanes:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # By Postgres's time.
        self._for_rates = LanesByTime()
        # By the process's clock.
        self._for_slots = LanesByTime()
        self._by_tenant: dict[str, dict[str | None, set[Lane]]] = {}
        self._by_full: dict[Limiter, set[Lane]] = {}
        # For each tenant that is at its limit: since when, and the time of its next poll.
        self._full: dict[str, tuple[Instant, Instant]] = {}

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._for_rates or lane in self._for_slots

    def add(self, lane: Lane, wait: Wait, now: Instant) -> None:
        self._for_rates.discard(lane)
        self._for_slots.discard(lane)
        self._by_tenant.setdefault(lane.tenant, {}).setdefault(throttle_of(lane), set()).add(lane)
        if wait.full is None or wait.until > now:
            self._for_rates.put(lane, wait.until)
            return
        self._by_full.setdefault(wait.full, set()).add(lane)
        if wait.full.throttle:
            self._for_slots.put(lane, self._time() + _THROTTLE_POLL)
        else:
            self._for_slots.put(lane, self._next_poll(lane.tenant))

    def note_start(self, tenant: str) -> None:
        self._full.pop(tenant, None)

    def take_due(self, now: Instant) -> list[Lane]:
        due = self._for_rates.take_until(now) + self._for_slots.take_until(self._time())
        return self._take(due)

    def take_after_change(self, limiter: Limiter) -> list[Lane]:
        own = self._by_tenant.get(limiter.tenant, {})
        if limiter.throttle:
            return self._take(list(own.get(limiter.throttle, ())))
        return self._take([lane for lanes in own.values() for lane in lanes])

    def take_waiting_for_slots(self, limiter: Limiter) -> list[Lane]:
        lanes = self._by_full.pop(limiter, ())
        return self._take([lane for lane in lanes if lane in self._for_slots])

    def _take(self, lanes: list[Lane]) -> list[Lane]:
        for lane in lanes:
            self._for_rates.discard(lane)
            self._for_slots.discard(lane)
            self._by_tenant[lane.tenant][throttle_of(lane)].discard(lane)
        return lanes

    def _next_poll(self, tenant: str) -> Instant:
        """All of a tenant's lanes come back together, so that each has the same chance."""
        time = self._time()
        since, poll_at = self._full.get(tenant, (time, time))
        if poll_at <= time:
            pause = (time - since) // _PART_OF_THE_WAIT
            poll_at = time + min(max(pause, _FASTEST_POLL), _SLOWEST_POLL)
            self._full[tenant] = since, poll_at
        return poll_at

    def _time(self) -> Instant:
        return int(self._clock() * SECOND)
