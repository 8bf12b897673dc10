"""The interfaces through which the dispatch engine reaches the store, the sender and the clock."""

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
    """The measurements that the engine publishes."""

    def observe_lateness(self, target_type: TargetType, lateness: Iterable[Duration]) -> None: ...
    def count_unrecorded_outcome(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Process:
    """The identity, clock and metrics of the process that runs the engine."""

    name: str
    lease_length: Duration
    # Whether the process counts as a scheduler. A time in which none had a lease is an outage.
    is_scheduler: bool
    clock: Clock
    metrics: Metrics


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A process's connections to one cell's store.

    Claims, renewals and outcomes have one each, so that none waits for another's transaction.
    """

    name: str
    claims: AsyncStore
    renewals: AsyncStore
    outcomes: AsyncStore
    # Sends the reports that changed no run here to their tenant's new cell, if it has moved.
    forward: Callable[[str, list[AttemptReport]], None]


class Listener(Protocol):
    """Receives a sender's news about attempts. It may be called from inside any sender method."""

    def ended(
        self, dispatch: Dispatch, result: Result, started_at: Instant, ended_at: Instant
    ) -> None:
        """Takes the result of an attempt that has ended."""

    def unsent(self, dispatch: Dispatch) -> None:
        """Relinquishes an attempt of which the target has received nothing, and never will."""

    def may_send(self) -> bool:
        """Whether the process's lease is still live. The sender asks before each write."""

    def starting(self, dispatch: Dispatch) -> None:
        """Notes that an attempt which has a permit is about to be written to its target."""

    def now(self) -> Instant:
        """Returns Postgres's time. The node's own clock may be minutes off."""


class Sender(Protocol):
    """Sends attempts to pushed targets, which are all targets except queues."""

    def prepare(self, dispatches: Iterable[Dispatch], listener: Listener) -> None:
        """Builds and signs the requests, and arranges for connections. Nothing is sent yet."""

    def dispatch(self, run_ids: Iterable[str]) -> None:
        """Starts to send the prepared attempts of these runs."""

    def drop(self, run_id: str) -> None:
        """Forgets an attempt that was prepared and not dispatched."""

    def cancel(self, run_id: str) -> None:
        """Aborts a dispatched attempt, which then ends as cancelled."""

    def relinquish(self, listener: Listener) -> None:
        """Reports as unsent the listener's attempts that are dispatched and not yet written."""

    def abort(self, listener: Listener) -> None:
        """Discards all of the listener's attempts, in any state, and reports none of them."""

    def backlog(self) -> Mapping[str, int]:
        """Returns how many dispatched attempts wait for a connection, by tenant."""

    def has_sockets_to_spare(self) -> bool:
        """Whether there are sockets for more attempts than those in flight and prepared."""
