"""The arguments and results of the commands."""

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
PayloadSource: TypeAlias = Literal["job", "trigger", "notice"]
Receipt: TypeAlias = Literal["recorded", "stale"]


class Internal(RequestError):
    """The request failed through a bug in Tickwell. The details have been logged."""

    cause = "internal"

    def __init__(
        self, message: str = "this is a fault of Tickwell's; the node's log has more"
    ) -> None:
        super().__init__(message)


class Precondition(Struct, frozen=True, gc=False):
    """A request's `If-Match` and `If-None-Match` conditions on the job that it changes."""

    if_match: frozenset[int] | Literal["*"] | None = None
    if_none_match: bool = False

    def check(self, job: Job | None) -> None:
        """Raises PreconditionFailed unless the job meets the conditions. None is a missing job."""
        if self.if_none_match and job:
            raise PreconditionFailed("the job exists, and If-None-Match: * asks that it does not")
        if self.if_match is None:
            return
        if job is None:
            raise PreconditionFailed("the job does not exist, and If-Match asks that it does")
        if self.if_match != "*" and not any(n in job.equivalent_versions for n in self.if_match):
            raise PreconditionFailed(
                f"the job has changed: it is at version {job.version}; read it and try again"
            )


class JobWrite(Struct, frozen=True, gc=False):
    """A request to create or replace one job."""

    tenant: str
    # With None, a job is created under a generated id.
    job_id: str | None
    definition: Definition
    payload: Payload
    idempotency_key: str | None = None
    paused: bool = False
    dry_run: bool = False
    precondition: Precondition = Precondition()
    # This key belongs to the request and expires. `idempotency_key` stays with the job.
    request_key: RequestKey | None = None
    # The subject of the caller's access token.
    by: str | None = None
    traceparent: str | None = None


class Restore(Struct, frozen=True, gc=False):
    """A request to give a job the definition and payload that it had at an earlier version."""

    job_id: str
    version: int
    dry_run: bool = False
    precondition: Precondition = Precondition()
    request_key: RequestKey | None = None
    by: str | None = None


class Written(Struct, frozen=True, gc=False):
    """A job as a command returns it, with its payload and whether this request created it."""

    job: Job
    payload: Payload
    created: bool
    next_run_at: Instant | None


class RunPayload(Struct, frozen=True, gc=False):
    """A run's payload and where it came from. `job_version` is set if that is the run's job."""

    payload: Payload
    source: PayloadSource
    job_version: int | None


class JobFilter(Struct, frozen=True):
    """Selects the jobs that meet every condition that is set. With no tenant, it covers all."""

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
    """Selects the runs that meet every condition that is set. With no tenant, it covers all.

    A run's `scheduled_at` must be at or after `start`, and before `end`.
    """

    tenant: str | None
    job_id: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    trigger: Trigger | None = None
    start: Instant | None = None
    end: Instant | None = None

    def matches(self, run: Run) -> bool:
        """Whether the run meets every condition but the labels, which `matches_job` checks."""
        return (
            self.tenant in (None, run.tenant)
            and self.job_id in (None, run.job_id)
            and self.trigger in (None, run.trigger)
            and self.covers(run.scheduled_at)
        )

    def covers(self, at: Instant) -> bool:
        """Whether an occurrence at that time is within the filter's range."""
        return (self.start is None or at >= self.start) and (self.end is None or at < self.end)

    def matches_job(self, job: Job) -> bool:
        return _has_labels(job, self.labels)


class Leased(Struct, frozen=True, gc=False):
    """An attempt as it is handed to a worker in the response to its lease request."""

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
    trigger: Trigger
    labels: dict[str, str]
    traceparent: str | None


def _has_labels(job: Job, labels: tuple[tuple[str, str], ...]) -> bool:
    return all(job.definition.labels.get(name) == value for name, value in labels)
