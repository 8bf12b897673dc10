"""What callers ask of the write side, and what it answers."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.errors import PreconditionFailed, RequestError
from domain.job.definition import Definition, Delivery, Overlap, Payload
from domain.job.job import Job, PausedReason
from domain.request_key import RequestKey
from domain.run.run import Run, Trigger
from domain.times import Duration, Instant

JobAction: TypeAlias = Literal["pause", "resume", "delete"]
HeartbeatState: TypeAlias = Literal["running", "cancel_requested", "stale"]
Receipt: TypeAlias = Literal["recorded", "stale"]


class Internal(RequestError):
    """A fault of Tickwell's own, which has been logged."""

    cause = "internal"

    def __init__(
        self, message: str = "this is a fault of Tickwell's; the node's log has more"
    ) -> None:
        super().__init__(message)


class Precondition(Struct, frozen=True, gc=False):
    if_match: frozenset[int] | Literal["*"] | None = None
    if_none_match: bool = False

    def check(self, job: Job | None) -> None:
        if self.if_none_match and job:
            raise PreconditionFailed("the job exists, and If-None-Match: * asks that it does not")
        if self.if_match is None:
            return
        if job is None:
            raise PreconditionFailed("the job does not exist, and If-Match asks that it does")
        if self.if_match != "*" and job.version not in self.if_match:
            raise PreconditionFailed(
                f"the job has changed: it is at version {job.version}; read it and try again"
            )


class JobWrite(Struct, frozen=True, gc=False):
    tenant: str
    # None creates a job with a generated id.
    job_id: str | None
    definition: Definition
    payload: Payload
    idempotency_key: str | None = None
    paused: bool = False
    dry_run: bool = False
    precondition: Precondition = Precondition()
    # Of this request. `idempotency_key` stays with the job, and finds it again.
    request_key: RequestKey | None = None


class Written(Struct, frozen=True, gc=False):
    job: Job
    payload: Payload
    created: bool
    next_run_at: Instant | None


class JobFilter(Struct, frozen=True):
    """A job matches if it meets every part. With no tenant, every tenant's jobs may."""

    tenant: str | None
    ids: frozenset[str] | None = None
    labels: tuple[tuple[str, str], ...] = ()
    paused_reason: PausedReason | None = None

    def matches(self, job: Job) -> bool:
        return (
            self.tenant in (None, job.tenant)
            and (self.ids is None or job.id in self.ids)
            and self.paused_reason in (None, job.paused_reason)
            and _has_labels(job, self.labels)
        )


class RunFilter(Struct, frozen=True):
    """`start` is inclusive and `end` is not; both compare with `scheduled_at`."""

    tenant: str | None
    job_id: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    trigger: Trigger | None = None
    start: Instant | None = None
    end: Instant | None = None

    def matches(self, run: Run) -> bool:
        return (
            self.tenant in (None, run.tenant)
            and self.job_id in (None, run.job_id)
            and self.trigger in (None, run.trigger)
            and self.covers(run.scheduled_at)
        )

    def covers(self, at: Instant) -> bool:
        return (self.start is None or at >= self.start) and (self.end is None or at < self.end)

    def matches_job(self, job: Job) -> bool:
        return _has_labels(job, self.labels)


class Leased(Struct, frozen=True, gc=False):
    """An attempt as a worker gets it."""

    tenant: str
    run_id: str
    job_id: str
    attempt: int
    scheduled_at: Instant
    deadline: Instant
    lease_expires_at: Instant
    payload: Payload
    token: str
    time_left: Duration
    delivery: Delivery
    overlap: Overlap


def _has_labels(job: Job, labels: tuple[tuple[str, str], ...]) -> bool:
    return all(job.definition.labels.get(name) == value for name, value in labels)
