"""A run's state. `lifecycle.py` and `attempting.py` change it."""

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
# The last two are not history. A withdrawn run may be staged again. A stretch stands for overdue
# occurrences that have no runs of their own yet.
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
SkipReason: TypeAlias = Literal["missed", "overlap", "expired"]
# Why a run may not be claimed. Behind another run of its job, it waits for its time and then
# for its turn.
WaitsFor: TypeAlias = Literal["time", "turn", "resume"]

CLAIMABLE: frozenset[Status] = frozenset({"waiting", "retrying"})
OPEN: frozenset[Status] = CLAIMABLE | {"running", "stretch"}
ENDED: tuple[Status, ...] = ("succeeded", "failed", "cancelled", "skipped")
# Those that users see. Stored sums count them by position.
PUBLIC_STATUSES: tuple[Status, ...] = ("waiting", "running", "retrying", *ENDED)


class Claim(Struct, frozen=True, array_like=True, gc=False):
    """Who has the running attempt, and for how long."""

    # The node's lease. None once the target has accepted an attempt that it will report on.
    lease: int | None
    deadline: Instant
    # When the holder's silence is taken for a loss. Heartbeats move it, with no event.
    expires_at: Instant
    # What a heartbeat renews. Only a queue's worker has it.
    worker_lease: Duration | None
    # The attempt before, which is the latest again if this one is never sent.
    previous: Attempt | None


class Stretch(Struct, frozen=True, array_like=True, gc=False):
    """The occurrences from the run's `scheduled_at` to `until`, by the schedule they had."""

    timetable: Timetable
    until: Instant
    # The catch-up policy has been applied, in a cell that the tenant has left since.
    is_decided: bool = False


class Run(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: str
    version: int
    tenant: str
    job_id: str
    job_created_at: Instant
    job_version: int
    trigger: Trigger
    status: Status
    scheduled_at: Instant
    due_at: Instant
    # The earliest start of the next attempt.
    ready_at: Instant
    target_type: TargetType
    queue: str | None
    priority: Priority
    # The job's next occurrence after this one.
    following: Instant | None = None
    # Whether an outage can have missed it: only an occurrence that was planned before it fell due.
    missable: bool = False
    attempt: Attempt | None = None
    # The secret part of the latest attempt's token, while its holder's word counts.
    secret: str | None = None
    claim: Claim | None = None
    # Of the first attempt.
    started_at: Instant | None = None
    ended_at: Instant | None = None
    # The two budgets, which a retry by hand starts over.
    failures: int = 0
    losses: int = 0
    cancel_requested: bool = False
    # Catch-up, backfill and dead letters take what on-time runs leave.
    background: bool = False
    waits_for: WaitsFor | None = None
    start_by: Instant | None = None
    skip_reason: SkipReason | None = None
    occurrences: int = 1
    # If the job counts its failed runs in a row: when this one was counted, and the count then.
    streak: tuple[Instant, int] | None = None
    # A notice's payload.
    notice: Payload | None = None
    stretch: Stretch | None = None
    idempotency_key: str | None = None
    # The time between its attempts, up to the latest that has ended.
    idle: Duration = 0
    # The throttle that it waits under, or that its running attempt counts against.
    throttle: str | None = None

    def __repr__(self) -> str:
        return f"Run({self.id}, {self.tenant}/{self.job_id}, {self.status}, v{self.version})"

    @property
    def job_stream(self) -> str:
        return job_stream(self.tenant, self.job_id)

    @property
    def key_id(self) -> str | None:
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
    def is_occurrence(self) -> bool:
        return self.trigger in ("schedule", "catch_up")

    @property
    def duration(self) -> Duration | None:
        """The time that its attempts took, once it has ended after at least one."""
        if self.ended_at and self.started_at and self.attempt and self.attempt.ended_at:
            return self.attempt.ended_at - self.started_at - self.idle
        return None

    @property
    def review_at(self) -> Instant | None:
        """When time alone may change this run."""
        if self.claim:
            return self.claim.expires_at
        if self.waits_for == "time":
            return self.due_at
        return None if self.start_by is None else self.start_by + 1

    def start_by_under(self, definition: Definition) -> Instant | None:
        """The latest start of an attempt, by that definition of its job."""
        if definition.expires_after is None or self.notice:
            return None
        return self.due_at + definition.expires_after


def streams_of(runs: Iterable[Run]) -> set[str]:
    """Those of their jobs."""
    return {run.job_stream for run in runs}
