"""A job's state. `lifecycle.py` changes it."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.ids import job_stream
from domain.job.definition import Definition
from domain.run.run import Status as RunStatus
from domain.schedule.timetable import Timetable
from domain.times import Duration, Instant

Status: TypeAlias = Literal["active", "paused", "completed", "deleted"]
# Those that the API shows.
LIVE_STATUSES: tuple[Status, ...] = ("active", "paused", "completed")
PausedReason: TypeAlias = Literal["requested", "failures"]


class Job(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    tenant: str
    id: str
    version: int
    status: Status
    definition: Definition
    payload_digest: bytes
    # Tells this job from an earlier, deleted one of the same id.
    created_at: Instant
    updated_at: Instant
    schedule_set_at: Instant
    jitter_offset: Duration
    # When the schedule was last set or resumed. Only occurrences after `plans_after` count.
    planned_at: Instant
    plans_after: Instant
    paused_reason: PausedReason | None = None
    outcome: RunStatus | None = None
    idempotency_key: str | None = None
    # Of the request that brought the key, to tell a repeat from a reuse.
    fingerprint: bytes | None = None
    # The fields that this version changed in a part that history masks. A digest of those parts
    # would show a change too, but guesses could be tried against it.
    masked_changes: tuple[str, ...] = ()
    # Failures from before this do not count towards `pause_after`.
    resumed_at: Instant | None = None

    @property
    def stream(self) -> str:
        return job_stream(self.tenant, self.id)

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.definition.schedule, self.schedule_set_at, self.jitter_offset)

    @property
    def ended_at(self) -> Instant | None:
        return self.updated_at if self.status in ("completed", "deleted") else None

    def first_occurrence(self) -> Instant | None:
        """Where planning starts, once the schedule has been set or resumed."""
        return self.timetable.next_after(self.plans_after) if self.status == "active" else None

    def next_run_at(self, now: Instant) -> Instant | None:
        """When the next occurrence is due."""
        if self.status != "active":
            return None
        occurrence = self.timetable.next_after(max(self.plans_after, now - self.jitter_offset))
        return None if occurrence is None else occurrence + self.jitter_offset
