"""What a fault run leaves for the checker. Times are milliseconds by this machine's clock."""

import time
from dataclasses import dataclass, field


def now():
    return int(time.time() * 1000)


@dataclass(frozen=True)
class Job:
    """As its client defined it. With no `every` it is a one-off."""

    tenant: str
    id: str
    starts_at: int
    every: int | None = None
    catch_up: str = "all"
    grace: int = 1000
    overlap: str = "allow"
    delivery: str = "at_least_once"
    max_attempts: int = 3
    # With None, its target is the HTTP one.
    queue: str | None = None
    throttle: str | None = None


@dataclass(frozen=True)
class Caps:
    max_in_flight: int
    max_starts_per_second: int


@dataclass(frozen=True)
class Change:
    """An acknowledged write. It took effect some time between `asked_at` and `answered_at`."""

    job_id: str
    # create, edit, pause, resume, delete, or retire, which puts off all further occurrences. A
    # restore is a "rollback" if the job exists, and an "undelete" if it does not.
    action: str
    asked_at: int
    answered_at: int
    version: int
    # Stands in the job's payload and description, and is new with each edit.
    revision: int = 0


@dataclass(frozen=True)
class Worker:
    # The tenant that it serves, or "-" for all.
    tenant: str
    queue: str
    reports_in_leases: bool = False


@dataclass(frozen=True)
class Delivery:
    """An attempt, as an HTTP target or a worker saw it."""

    tenant: str
    run_id: str
    attempt: int
    scheduled_at: int
    at: int
    revision: int
    # None for the HTTP target.
    worker: Worker | None
    # "succeeded" or "failed", if the target gave an answer.
    answer: str | None

    @property
    def by_http(self):
        return self.worker is None


@dataclass(frozen=True)
class Run:
    id: str
    job_id: str
    trigger: str
    status: str
    scheduled_at: int
    started_at: int | None
    skip_reason: str | None
    occurrences: int
    # Of its attempts, in order.
    outcomes: tuple[str | None, ...]


@dataclass
class Evidence:
    # What clients were told. Job ids are unique over all tenants.
    jobs: dict[str, Job] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    triggered: set[str] = field(default_factory=set)
    # By job, the occurrences that were backfilled.
    backfills: dict[str, range] = field(default_factory=dict)
    # By tenant and throttle. With None for the throttle, they are the tenant's limits.
    caps: dict[tuple[str, str | None], Caps] = field(default_factory=dict)
    # Run id to the status of the answer: 200, 202, or 409 if the run had ended.
    cancels: dict[str, int] = field(default_factory=dict)
    # (run id, attempt) to the outcome that was answered with "recorded".
    reports: dict[tuple[str, int], str] = field(default_factory=dict)
    # Answers that the API does not allow, and errors in the nodes' logs.
    surprises: list[str] = field(default_factory=list)
    # What targets saw.
    deliveries: list[Delivery] = field(default_factory=list)
    # What ClickHouse says: runs by id, and each job's (version, status).
    history: dict[str, Run] = field(default_factory=dict)
    shown_jobs: dict[str, tuple[int, str]] = field(default_factory=dict)
    # What the event store says: runs by id, and (status, description) by job and version.
    stored_runs: dict[str, Run] = field(default_factory=dict)
    stored_jobs: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    # (run id, attempt) to its recorded start and end.
    spans: dict[tuple[str, int], tuple[int, int]] = field(default_factory=dict)
