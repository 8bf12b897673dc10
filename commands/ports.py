"""What the write side needs of its store.

Lock order: tenant, job, throttle, run, lease. A job is locked through its cursor. Only a claim
locks runs without their job, and a claim never waits for a lock.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from domain.errors import Unavailable
from domain.events import Event
from domain.job.definition import Payload
from domain.job.job import Job
from domain.job_runs.catch_up import Outage, Present
from domain.job_runs.locked_job import Cursor
from domain.limits import Limits, Meter
from domain.request_key import RequestKey
from domain.run.run import Run
from domain.tenant import Tenant
from domain.throttle import Throttle
from domain.times import Instant

# Work waits in lanes. A queue's lane has the queue's name, which cannot begin with "@".
PUSH_LANE = "@push"
PLAN_LANE = "@plan"
STRETCH_LANE = "@stretch"


class Conflict(Exception):
    """Another transaction got there first. This one is undone, and may be tried again."""


class Elsewhere(Unavailable):
    """The tenant is not this cell's just now. `cell` is the one to ask, or None to wait here."""

    def __init__(self, tenant: str, cell: str | None) -> None:
        super().__init__(f"the tenant {tenant} is moving to another cell; try again")
        self.tenant = tenant
        self.cell = cell


class Lane(NamedTuple):
    """One tenant's work of one kind: a queue, its webhooks and Kafka records, or its planning."""

    name: str
    tenant: str


class Limiter(NamedTuple):
    """One of a tenant's throttles, or with None the tenant's own limits."""

    tenant: str
    throttle: str | None = None


class Head(NamedTuple):
    """Lower bounds for a lane. Scans start from them, and so pass over no long-dead rows."""

    # When the lane is next to be served: when its work is ready, or its last turn if that is later.
    turn_at: Instant
    # Nothing in the lane is ready before this.
    ready_at: Instant

    def earliest(self, other: "Head | None") -> "Head":
        """The bounds that cover both heads."""
        if other is None:
            return self
        return Head(min(self.turn_at, other.turn_at), min(self.ready_at, other.ready_at))


class NewHeads(NamedTuple):
    now: Instant
    # To pass to the next call, which then gives only what was committed after this one.
    position: str
    heads: list[tuple[Lane, Head]]


class Share(NamedTuple):
    """Up to `limit` of a lane's runs or jobs, of those that become ready in a span of time."""

    lane: Lane
    limit: int
    since: Instant
    until: Instant


class Recall(NamedTuple):
    """A message to a process about an attempt that it holds."""

    lease: int
    token: str
    reason: Literal["taken_back", "cancel"]


class Renewal(NamedTuple):
    now: Instant
    recalls: Mapping[int, Recall]


class SweepPlace(NamedTuple):
    """The last run that a sweep has read, by its place among its job's open runs."""

    standing: int
    scheduled_at: Instant
    run: str


class Sweep(NamedTuple):
    """How far a change of a job has been applied to the runs that the change left out."""

    # The job's version when its undispatched claims were last taken back.
    job_version: int | None
    # None once every run has been read.
    place: SweepPlace | None = None
    is_done: bool = False


class Jobs(Protocol):
    def lock(self, streams: Collection[str], *, wait: bool = True) -> dict[str, Cursor]: ...
    def lock_to_plan(self, shares: Sequence[Share], limit: int) -> list[tuple[Lane, str, Cursor]]:
        """Lane, stream and cursor, in the order of the shares. Skips what is locked."""

    def read(self, streams: Collection[str]) -> dict[str, Job]: ...
    def read_with_payloads(
        self, streams: Collection[str], budget: int
    ) -> dict[str, tuple[Job, Payload | None]]:
        """Large payloads come only as far as `budget` bytes allow."""

    def page(
        self, tenant: str | None, after: str, most: int, *, salvage: bool = False
    ) -> list[Job]:
        """A job whose row cannot be read is left out, or with `salvage` taken from its events."""

    def existing(self, streams: Collection[str]) -> list[str]:
        """Those that have a row, whether or not it can be read."""

    def salvage(self, stream: str) -> tuple[Job | None, int]:
        """The job from its latest event that can be read, and the stream's version."""

    def cursors(self, streams: Collection[str]) -> dict[str, Cursor]:
        """Unlocked."""

    def behind(self, tenant: str | None) -> list[str]:
        """The jobs that may have a due occurrence which their cursors have not passed."""

    def plan_again(self, times: Sequence[tuple[Job, Instant]]) -> None:
        """Have the planner visit each at that time, until its cursor is next set."""

    def set_cursors(self, cursors: Sequence[tuple[Job, Cursor]]) -> None: ...
    def postpone(self, streams: Collection[str], runs: Collection[str], until: Instant) -> None:
        """Keep those jobs and those runs out of every pass until then."""


class Runs(Protocol):
    def pick(self, shares: Sequence[Share], limit: int, *, lock: bool) -> list[Run]:
        """The best runs of each share, in the order of the shares. Skips what is locked."""

    def read(self, ids: Collection[str]) -> list[Run]: ...
    def lock(self, ids: Collection[str], *, review_by: Instant | None = None) -> list[Run]: ...
    def lock_oldest_of(self, streams: Collection[str], limit: int) -> tuple[list[Run], set[str]]:
        """Up to `limit` open runs of each job, and the jobs that may have more."""

    def claimed_of(self, jobs: Collection[Job]) -> list[Run]:
        """Their claimed runs, unlocked. It reads none of those that wait."""

    def with_open_runs(self, streams: Collection[str]) -> set[str]: ...
    def lock_lines_of(self, lengths: Mapping[str, int]) -> tuple[list[Run], set[str]]:
        """So many of each job's oldest open runs of each kind, and the jobs that may have more."""

    def latest(self, ids: Collection[str]) -> dict[str, Run]:
        """From the events, so ended runs too."""

    def stretch_ids(self, tenant: str | None) -> dict[str, list[str]]:
        """By job."""

    def defer_stretches(self, times: Mapping[str, Instant]) -> None:
        """Keep each locked stretch from the expander until that time, or until it changes."""

    def wake_stretches(self, streams: Collection[str]) -> None:
        """Undo `defer_stretches` for those locked jobs."""

    def count_by_second(self, start: Instant, end: Instant, limit: int) -> dict[Instant, int]:
        """How many open runs are scheduled for each second of a span, up to `limit` in all."""

    def to_review(self, most: int, *, running_too: bool) -> list[Run]: ...
    def held_under(self, lease: int) -> list[Run]: ...
    def starting_after(self, tenant: str, after: Instant) -> list[Run]: ...
    def renew(self, expiries: Mapping[str, Instant]) -> None: ...
    def open_page(self, tenant: str | None, after: str, most: int) -> list[Run]: ...
    def dead_letter_page(self, tenant: str | None, after: str, most: int) -> list[Run]: ...


class Sweeps(Protocol):
    """The jobs whose open runs are to be settled page by page. Writing needs the job's lock."""

    def request(self, streams: Collection[str], *, restart: bool) -> None:
        """Have the sweeper settle those jobs, and with `restart` every open run of theirs."""

    def next_tenant(self, after: str) -> str | None:
        """The first in order of name that has a sweep to do."""

    def due(self, tenant: str, limit: int) -> dict[str, Sweep]:
        """By job, for those that have waited longest."""

    def lock_pages(
        self, streams: Collection[str], limit: int
    ) -> tuple[list[Run], dict[str, SweepPlace]]:
        """The jobs' next runs, `limit` in all, and the end of each page that is full."""

    def store(self, sweeps: Mapping[str, Sweep]) -> None: ...


class Heads(Protocol):
    """Which lanes have work, and whose turn it is."""

    def due(
        self, name: str, limit: int, since: Instant = 0, *, lock: bool = False
    ) -> dict[Lane, Head]:
        """The lanes of that name whose turn has come, in order, from up to `limit` heads.

        With `lock` it skips the heads that another transaction has locked.
        """

    def added_after(self, position: str | None, *, queues: bool) -> NewHeads:
        """The heads of queues, or else of the push lanes. With no position, all of them.

        Either way it gives those of throttled lanes, and those that stand for a change of limits.
        """

    def current(self, lanes: Mapping[Lane, Head]) -> dict[Lane, Head]:
        """The present heads of lanes whose earlier ones are known. An empty lane is left out."""

    def pass_turn(self, lanes: Mapping[Lane, Head]) -> None:
        """Bring these lanes' heads up to date, and send the lanes to the back."""


class Tenants(Protocol):
    def read(self, names: Collection[str]) -> dict[str, Tenant]: ...
    def lock(self, name: str) -> None: ...


class Throttles(Protocol):
    def read(self, stream: str, *, lock: bool = False) -> Throttle | None: ...
    def keep(self, streams: Collection[str]) -> set[str]:
        """Those that exist. They cannot be deleted until the transaction ends."""

    def page(self, tenant: str, after: str, limit: int) -> list[Throttle]:
        """In the order of their names."""

    def count(self, tenant: str) -> int: ...
    def version(self, stream: str) -> int:
        """Of a deleted one too, and 0 for one that never existed."""

    def jobs_naming(self, stream: str, limit: int) -> list[str]: ...


class Limiters(Protocol):
    def lock(self, limiters: Collection[Limiter]) -> dict[Limiter, tuple[Limits, Meter]]:
        """Skips what is locked. One that does not exist has no limits."""

    def set_meters(self, meters: Mapping[Limiter, Meter]) -> None: ...
    def in_flight(self, limiters: Collection[Limiter]) -> dict[Limiter, int]: ...


class Keys(Protocol):
    def owners(self, keys: Collection[str]) -> dict[str, str]:
        """The stream of the job or run that each idempotency key made."""

    def uses(self, keys: Collection[RequestKey]) -> dict[bytes, tuple[bytes, int]]:
        """By the id of each key that is known: its fingerprint, and how many streams it changed."""

    def forget_uses(self, before: Instant, limit: int) -> int:
        """Drop up to `limit` records of keys that were used before then. Gives how many."""


class Leases(Protocol):
    def lock_outages(self) -> None: ...
    def add_outage(self, outage: Outage) -> None: ...
    def take(self, node: str, *, scheduler: bool) -> int: ...
    def keep(self, lease: int) -> bool:
        """Whether it stands. If so it cannot be reaped until the transaction ends."""

    def renew(self, lease: int, seen: Collection[int]) -> Renewal | None:
        """Renew, move the mark to now and drop the `seen` recalls. None if the lease is gone."""

    def recalls(self, lease: int) -> Mapping[int, Recall]: ...
    def marks(self, leases: Collection[int], *, lock: bool) -> dict[int, Instant]:
        """How far each has released. With `lock`, none releases more until the transaction ends."""

    def recall(self, recalls: Sequence[Recall]) -> None: ...
    def wait_for_claims(self) -> None:
        """Return once every claim that had begun is over."""

    def end(self, lease: int) -> None: ...
    def reap(self) -> tuple[int, dict[int, Instant]]:
        """Declare the expired ones dead. Gives their number, and the mark of every dead one."""

    def forget(self, lease: int) -> None:
        """Spares the one that holds the schedulers' last sign of life."""


class Archive(Protocol):
    """What has ended, for the pruner."""

    def runs_between(self, after: str, before: str, most: int) -> list[Run]: ...
    def jobs_ended_before(self, time: Instant, most: int) -> list[str]: ...
    def unrelayed_since(self) -> Instant | None: ...
    def forget_runs(self, runs: Sequence[Run]) -> None:
        """Spares a run that has a later version by now."""

    def forget_jobs(self, streams: Collection[str]) -> None: ...


class Fence(Protocol):
    """A transaction finds no job or run of a tenant that is between cells, or in another."""

    @property
    def moving(self) -> Collection[str]: ...
    @property
    def shut(self) -> Collection[str]: ...
    def elsewhere(self, tenants: Collection[str]) -> dict[str, Elsewhere]: ...


class Session(Protocol):
    @property
    def fence(self) -> Fence: ...
    @property
    def jobs(self) -> Jobs: ...
    @property
    def runs(self) -> Runs: ...
    @property
    def sweeps(self) -> Sweeps: ...
    @property
    def heads(self) -> Heads: ...
    @property
    def tenants(self) -> Tenants: ...
    @property
    def throttles(self) -> Throttles: ...
    @property
    def limiters(self) -> Limiters: ...
    @property
    def keys(self) -> Keys: ...
    @property
    def leases(self) -> Leases: ...
    @property
    def archive(self) -> Archive: ...
    def present(self) -> Present: ...
    def append(self, events: Sequence[Event]) -> list[Event]:
        """Store the events whose versions are free, and what follows from them. Gives those."""

    def append_all(self, events: Sequence[Event]) -> None:
        """Raises Conflict if any version is taken."""


class Store(Protocol):
    """One cell. Every method raises Unavailable when it is away."""

    def transaction(self) -> AbstractContextManager[Session]: ...
    def session(self) -> AbstractContextManager[Session]:
        """Each statement commits by itself."""

    def run(self, run_id: str) -> Run | None: ...
    def history(self, stream: str) -> list[Event]: ...
