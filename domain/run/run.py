"""The state of a run. The functions in `lifecycle.py` and `attempting.py` change it."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from domain.ids import job_stream, key_id
from domain.job.definition import Definition, Payload, Priority
from domain.job.target import TargetType
from domain.run.attempt import Attempt
from domain.run.priority import rank_of
from domain.schedule.timetable import Timetable
from domain.times import Duration, Instant

Trigger: TypeAlias = Literal["schedule", "catch_up", "manual", "backfill", "notification"]
# Users never see the last two. A withdrawn run may be staged again. A stretch is a placeholder for
# overdue occurrences that have no runs of their own yet.
Status: TypeAlias = Literal[
    "waiting",
    "running",
    "retrying",
    "succeeded",
    "failed",
    "cancelled",
    "skipped",
    "withdrawn",
    "stretch",
]
SkipReason: TypeAlias = Literal["missed", "overlap", "expired", "paused"]
# Why a run may not be claimed. While another run has its job's slot (see `job_runs/overlap.py`), it
# waits for "time" until it is due and then for "turn". In a pause it waits for "resume".
WaitsFor: TypeAlias = Literal["time", "turn", "resume"]

CLAIMABLE: frozenset[Status] = frozenset({"waiting", "retrying"})
OPEN: frozenset[Status] = CLAIMABLE | {"running", "stretch"}
ENDED: tuple[Status, ...] = ("succeeded", "failed", "cancelled", "skipped")
# The statuses that users see. Stored statistics count them by position, so their order must stay.
PUBLIC_STATUSES: tuple[Status, ...] = ("waiting", "running", "retrying", *ENDED)


class Claim(Struct, frozen=True, array_like=True, gc=False):
    """The terms on which a run's current attempt is owned: under which lease, and until when."""

    # The id of the claiming process's lease. It is None once a reporting target has accepted.
    lease: int | None
    # When the attempt times out.
    deadline: Instant
    # When the reaper ends the attempt if no report has come. Heartbeats extend it, with no event.
    expires_at: Instant
    # How long each heartbeat extends the claim for. It is None unless the owner is a worker.
    worker_lease: Duration | None
    # The attempt before this one, which becomes the latest again if this claim is revoked.
    previous: Attempt | None


class Stretch(Struct, frozen=True, array_like=True, gc=False):
    """A span of overdue occurrences that have no runs yet. It is stored as one placeholder run.

    The span goes from that run's `scheduled_at` to `until`, inclusive. It keeps the timetable that
    the job had then, so that a later edit does not change it.
    """

    timetable: Timetable
    until: Instant
    # Whether the catch-up policy was applied before a move to another cell, and must not be again.
    is_decided: bool = False


class Run(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The work for one occurrence of a job, or for a trigger, a backfill or a failure notice."""

    id: str
    version: int
    tenant: str
    job_id: str
    # This tells the run's job from a later job with the same id.
    job_created_at: Instant
    job_version: int
    trigger: Trigger
    status: Status
    # The time of the occurrence. `due_at` adds the job's jitter to it.
    scheduled_at: Instant
    due_at: Instant
    # The earliest start of the next attempt.
    ready_at: Instant
    target_type: TargetType
    queue: str | None
    priority: Priority
    # The job's next occurrence after this one.
    following: Instant | None = None
    # Whether the catch-up policy can apply: only if the schedule was set before the run fell due.
    missable: bool = False
    # The latest attempt. Earlier ones are in the run's earlier events.
    attempt: Attempt | None = None
    # The secret part of the latest attempt token. It is None once that attempt was taken over.
    secret: str | None = None
    claim: Claim | None = None
    # When the first attempt started.
    started_at: Instant | None = None
    ended_at: Instant | None = None
    # The failed and the lost attempts so far. A retry by a user resets both.
    failures: int = 0
    losses: int = 0
    cancel_requested: bool = False
    # Catch-up runs, backfills and runs that a user retried go after on-time runs of their priority.
    background: bool = False
    waits_for: WaitsFor | None = None
    # The run expires if its next attempt cannot start by this time.
    start_by: Instant | None = None
    # A run that was skipped for a pause stores None, since the first release cannot read "paused"
    # and any resume makes one. Read it through `why_skipped`.
    skip_reason: SkipReason | None = None
    # One skipped or cancelled run can stand for many occurrences.
    occurrences: int = 1
    # When this run changed its job's count of failed runs in a row, and the count that it left.
    streak: tuple[Instant, int] | None = None
    # The payload of a failure notice. Other runs have none, and send their job's payload.
    notice: Payload | None = None
    stretch: Stretch | None = None
    idempotency_key: str | None = None
    # The total wait between the run's attempts, up to the latest one that has ended.
    idle: Duration = 0
    # The throttle that the run waits under, or that its running attempt counts against.
    throttle: str | None = None
    # The run is late if it has not started by this time. It is None unless its job asks to be told.
    late_at: Instant | None = None
    # Whether the run was counted as late, or ended its job's spell of lateness.
    timeliness: Literal["late", "recovered"] | None = None
    # The size of the payload that a trigger gave the run, if it gave one. The payload itself is
    # only in the run's first event, so that later events and the rows of claims stay small.
    payload_size: int | None = None
    # The W3C trace context of the request that triggered the run.
    traceparent: str | None = None

    def __repr__(self) -> str:
        return f"Run({self.id}, {self.tenant}/{self.job_id}, {self.status}, v{self.version})"

    @property
    def job_stream(self) -> str:
        return job_stream(self.tenant, self.job_id)

    @property
    def key_id(self) -> str | None:
        """The stored id of the idempotency key with which the run was triggered, if any."""
        if self.idempotency_key is None:
            return None
        return key_id(self.tenant, self.idempotency_key, f"{self.job_id}/{self.job_created_at}")

    @property
    def rank(self) -> int:
        return rank_of(self.priority, self.background)

    @property
    def claim_order(self) -> tuple[int, Instant]:
        """The sort key of a tenant's due runs. The run with the lowest is claimed first."""
        return self.rank, self.ready_at

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def why_skipped(self) -> SkipReason | None:
        return (self.skip_reason or "paused") if self.status == "skipped" else None

    @property
    def is_occurrence(self) -> bool:
        """Whether the job's schedule caused the run, rather than a request or a failure."""
        return self.trigger in ("schedule", "catch_up")

    @property
    def duration(self) -> Duration | None:
        """The total time of the run's attempts. None until it has ended, or if it had none."""
        if self.ended_at and self.started_at and self.attempt and self.attempt.ended_at:
            return self.attempt.ended_at - self.started_at - self.idle
        return None

    @property
    def watched_until(self) -> Instant | None:
        """The run's `late_at`, unless it has started, ended, been counted or is held by a pause."""
        is_watched = self.status == "waiting" and not self.timeliness and self.waits_for != "resume"
        return self.late_at if is_watched else None

    @property
    def review_at(self) -> Instant | None:
        """When the reaper must look: the claim expires, or the run is due, late or expired."""
        if self.claim:
            return self.claim.expires_at
        if self.waits_for == "time":
            return self.due_at
        until = self.start_by
        if self.late_at is not None and (late_at := self.watched_until) is not None:
            until = late_at if until is None else min(until, late_at)
        return None if until is None else until + 1

    def start_by_under(self, definition: Definition) -> Instant | None:
        """Returns the latest time at which that definition lets an attempt start, if any."""
        if definition.expires_after is None or self.notice:
            return None
        return self.due_at + definition.expires_after

    def late_at_under(self, definition: Definition) -> Instant | None:
        """Returns the latest start that is in time under that definition, if it has such a time."""
        late_after = definition.late_after
        return None if late_after is None or self.notice else self.due_at + late_after


def streams_of(runs: Iterable[Run]) -> set[str]:
    """Returns the stream ids of these runs' jobs."""
    return {run.job_stream for run in runs}
