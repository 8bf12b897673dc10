"""How many runs each lane may start in one claim, under its tenant's limits and its throttle."""

import secrets
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from commands.dispatch.dispatch import Permit
from commands.dispatch.lanes.names import throttle_of
from commands.ports import Lane, Limiter, Session
from domain.limits import Limits, Meter
from domain.tenant import Tenant
from domain.times import MINUTE, Instant


class Wait(NamedTuple):
    """The reason why a lane can start no further run now."""

    # The lane's rate limits allow no start before this time.
    until: Instant
    # The tenant or throttle that has reached its `max_in_flight`, if any.
    full: Limiter | None


class _Gate:
    """A tenant or throttle that this claim has locked, with the starts that it still allows."""

    def __init__(self, limiter: Limiter, limits: Limits, meter: Meter) -> None:
        self.limiter, self.limits, self.meter, self.rate = limiter, limits, meter, limits.rate
        # How many more attempts may be in flight. None is for no limit.
        self.free_in_flight = limits.max_in_flight
        self.allowance = self.taken = 0


class Allowances:
    """Counts one claim's starts against the limits of tenants and throttles."""

    def __init__(
        self,
        session: Session,
        tenants: Mapping[str, Tenant],
        lanes: Iterable[Lane],
        limit: int,
        now: Instant,
    ) -> None:
        """Locks the limiters of those lanes. A lane with no limiter is allowed `limit` runs."""
        self._session, self._limit, self._now = session, limit, now
        # The limiters of each lane that has any: first its tenant, then its throttle.
        self.limited: dict[Lane, list[Limiter]] = {}
        for lane in lanes:
            if tenant := tenants.get(lane.tenant):
                if tenant.limits.any:
                    self.limited[lane] = [Limiter(lane.tenant)]
                if throttle := throttle_of(lane):
                    self.limited.setdefault(lane, []).append(Limiter(lane.tenant, throttle))
        self._gates = self._lock() if self.limited else {}
        self._permit = secrets.randbits(62) if self.limited else 0

    def left(self, lane: Lane) -> int:
        """Returns how many more runs the lane may start in this claim."""
        left = self._limit
        for limiter in self.limited.get(lane, ()):
            # A limiter that another claim has locked has no gate here, and allows no start.
            gate = self._gates.get(limiter)
            left = min(left, gate.allowance - gate.taken if gate else 0)
        return left

    def take(self, lane: Lane) -> Permit | None:
        """Counts one start in a limited lane. Returns its permit if a rate limit applies."""
        gates = [self._gates[limiter] for limiter in self.limited[lane]]
        for gate in gates:
            gate.taken += 1
        rated = tuple(gate.limiter for gate in gates if gate.rate)
        return Permit(self._permit, rated) if rated else None

    def save(self) -> dict[Lane, Wait]:
        """Stores the starts in the limiters' rate meters. Returns the lanes that must now wait."""
        meters = {}
        for limiter, gate in self._gates.items():
            if gate.rate and gate.taken:
                gate.meter = gate.rate.claimed(gate.meter, gate.taken, self._permit, self._now)
                meters[limiter] = gate.meter
        self._session.limiters.set_meters(meters)
        waits = {limiter: self._wait(gate) for limiter, gate in self._gates.items()}
        blocked = {}
        for lane, limiters in self.limited.items():
            if own := [wait for limiter in limiters if (wait := waits.get(limiter))]:
                # If both the tenant and the throttle are full, the lane waits for the throttle.
                full = next((wait.full for wait in reversed(own) if wait.full), None)
                blocked[lane] = Wait(max(wait.until for wait in own), full)
        return blocked

    def _lock(self) -> dict[Limiter, _Gate]:
        limiters = self._session.limiters
        locked = limiters.lock({each for own in self.limited.values() for each in own})
        gates = {limiter: _Gate(limiter, *state) for limiter, state in locked.items()}
        in_flight = limiters.in_flight(
            [limiter for limiter, gate in gates.items() if gate.free_in_flight]
        )
        for limiter, gate in gates.items():
            gate.allowance = 0 if gate.limits.hold_every_run else self._limit
            if gate.free_in_flight:
                gate.free_in_flight = max(gate.free_in_flight - in_flight[limiter], 0)
                gate.allowance = min(gate.allowance, gate.free_in_flight)
            if gate.rate:
                gate.allowance = min(gate.allowance, gate.rate.allowance(gate.meter, self._now))
        return gates

    def _wait(self, gate: _Gate) -> Wait | None:
        if gate.limits.hold_every_run:
            # Only a change of the limits can end this wait, and such a change wakes the lane.
            return Wait(self._now + MINUTE, None)
        until = gate.rate.next_start_at(gate.meter, self._now) if gate.rate else self._now
        if gate.taken == gate.free_in_flight:
            return Wait(until, gate.limiter)
        return Wait(until, None) if until > self._now else None
