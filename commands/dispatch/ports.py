"""What the dispatch engine needs of the process that runs it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

from commands.dispatch.dispatch import Dispatch
from commands.ports import Store
from commands.runs.outcomes import AttemptReport
from domain.job.target import TargetType
from domain.run.attempt import Result
from domain.times import Duration, Instant

P = ParamSpec("P")
T = TypeVar("T")

# Seconds on a monotonic clock. It paces the engine; only Postgres's clock says what is due.
Clock: TypeAlias = Callable[[], float]


class AsyncStore(Protocol):
    """Runs a blocking function of a cell's store without blocking the event loop."""

    def call(
        self, work: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...


class Metrics(Protocol):
    def observe_lateness(self, target_type: TargetType, lateness: Iterable[Duration]) -> None: ...
    def count_unrecorded_outcome(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Process:
    """The process that runs the engine."""

    name: str
    lease_length: Duration
    # Whether its lease shows that a scheduler is alive, so that there is no outage.
    is_scheduler: bool
    clock: Clock
    metrics: Metrics


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A process's ways into one cell. There are three, so that none waits for another's work."""

    name: str
    claims: AsyncStore
    renewals: AsyncStore
    outcomes: AsyncStore
    # Takes a tenant's reports that changed nothing in this cell, since the tenant may have moved.
    forward: Callable[[str, list[AttemptReport]], None]


class Listener(Protocol):
    """Hears from the sender of the attempts that it was given. Any sender method may call it."""

    def ended(
        self, dispatch: Dispatch, result: Result, started_at: Instant, ended_at: Instant
    ) -> None: ...

    def unsent(self, dispatch: Dispatch) -> None:
        """The target has seen nothing of this attempt, and will not."""

    def may_send(self) -> bool:
        """Asked before each write."""

    def starting(self, dispatch: Dispatch) -> None:
        """This attempt, which has a permit, is written now."""

    def now(self) -> Instant:
        """Postgres's time. The node's own may be minutes off."""


class Sender(Protocol):
    """Sends attempts to HTTP and Kafka targets."""

    def prepare(self, dispatches: Iterable[Dispatch], listener: Listener) -> None:
        """Do all but send: build and sign the requests, and open connections in time."""

    def dispatch(self, run_ids: Iterable[str]) -> None: ...
    def drop(self, run_id: str) -> None:
        """Forget a prepared attempt."""

    def cancel(self, run_id: str) -> None:
        """Abort an attempt that is being sent, which then ends as cancelled."""

    def relinquish(self, listener: Listener) -> None:
        """Report as unsent the listener's attempts that are due and not yet written."""

    def abort(self, listener: Listener) -> None:
        """Close all of the listener's attempts, and report none."""

    def backlog(self) -> Mapping[str, int]:
        """By tenant, how many due attempts wait for a connection."""

    def has_sockets_to_spare(self) -> bool:
        """Whether it could connect for more attempts than those in flight and prepared."""
