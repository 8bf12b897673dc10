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
    """Why a lane can start no further run now."""

    # Its rates allow none before then.
    until: Instant
    # One that has all the attempts in flight that it allows.
    full: Limiter | None


class _Gate:
    """A limiter that this claim has locked."""

    def __init__(self, limiter: Limiter, limits: Limits, meter: Meter) -> None:
        self.limiter, self.limits, self.meter, self.rate = limiter, limits, meter, limits.rate
        self.slots = limits.max_in_flight
        self.allowance = self.taken = 0


class Allowances:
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
        # The lanes that are under any limit.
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
        left = self._limit
        for limiter in self.limited.get(lane, ()):
            # One that another claim has locked allows nothing.
            gate = self._gates.get(limiter)
            left = min(left, gate.allowance - gate.taken if gate else 0)
        return left

    def take(self, lane: Lane) -> Permit | None:
        """Count one start in a limited lane. It has a permit if it is under a rate."""
        gates = [self._gates[limiter] for limiter in self.limited[lane]]
        for gate in gates:
            gate.taken += 1
        rated = tuple(gate.limiter for gate in gates if gate.rate)
        return Permit(self._permit, rated) if rated else None

    def save(self) -> dict[Lane, Wait]:
        """Store what was taken. Gives the lanes that must now wait."""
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
                # If both are full it waits for the throttle, which comes last.
                full = next((wait.full for wait in reversed(own) if wait.full), None)
                blocked[lane] = Wait(max(wait.until for wait in own), full)
        return blocked

    def _lock(self) -> dict[Limiter, _Gate]:
        limiters = self._session.limiters
        locked = limiters.lock({each for own in self.limited.values() for each in own})
        gates = {limiter: _Gate(limiter, *state) for limiter, state in locked.items()}
        in_flight = limiters.in_flight([limiter for limiter, gate in gates.items() if gate.slots])
        for limiter, gate in gates.items():
            gate.allowance = 0 if gate.limits.hold_every_run else self._limit
            if gate.slots:
                gate.slots = max(gate.slots - in_flight[limiter], 0)
                gate.allowance = min(gate.allowance, gate.slots)
            if gate.rate:
                gate.allowance = min(gate.allowance, gate.rate.allowance(gate.meter, self._now))
        return gates

    def _wait(self, gate: _Gate) -> Wait | None:
        if gate.limits.hold_every_run:
            # Only a change can end this, and that wakes the lane.
            return Wait(self._now + MINUTE, None)
        until = gate.rate.next_start_at(gate.meter, self._now) if gate.rate else self._now
        if gate.taken == gate.slots:
            return Wait(until, gate.limiter)
        return Wait(until, None) if until > self._now else None
