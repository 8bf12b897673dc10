"""The port for processes' leases, the recalls sent to those processes, and recorded outages."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from domain.job_runs.catch_up import Outage
from domain.times import Instant


class Recall(NamedTuple):
    """Tells the process with `lease` that one of its claims was revoked or is to be cancelled.

    With the reason "calendar", the process must relinquish every undispatched claim that it made
    before a change of that calendar.
    """

    lease: int
    # The attempt token of the claim, or the calendar's stream id and new version as `id/version`.
    token: str
    reason: Literal["taken_back", "cancel", "calendar"]


class Renewal(NamedTuple):
    """The store's time when a lease was renewed, and the lease's pending recalls by their ids."""

    now: Instant
    recalls: Mapping[int, Recall]


class Leases(Protocol):
    """Each process that claims runs has a lease. Its claims are valid while the lease is live.

    A lease also has a dispatch watermark: claims that start by that time may have been sent.
    """

    def lock_outages(self) -> None:
        """Makes this the only transaction that may record an outage, and waits for renewals."""

    def add_outage(self, outage: Outage) -> None: ...

    def take(self, node: str, *, scheduler: bool) -> int:
        """Creates a lease and returns its id. A time with no live scheduler lease is an outage."""

    def lock_if_live(self, lease: int) -> bool:
        """Returns whether the lease is live. If so it cannot end until this transaction does."""

    def renew(self, lease: int, seen: Collection[int]) -> Renewal | None:
        """Extends the lease, moves its dispatch watermark to now and deletes the `seen` recalls.

        Returns None if the lease has expired or ended.
        """

    def recalls(self, lease: int) -> Mapping[int, Recall]:
        """Returns the lease's pending recalls by their ids."""

    def watermarks(self, leases: Collection[int], *, lock: bool) -> dict[int, Instant]:
        """Returns each lease's dispatch watermark. `lock` holds them still until the commit."""

    def live_owners(self) -> dict[int, str]:
        """Returns the name of the process that owns each live lease."""

    def advance_watermark(self, lease: int, until: Instant) -> bool:
        """Moves the lease's dispatch watermark up to `until`. Returns False if it is dead."""

    def recall(self, recalls: Sequence[Recall]) -> None:
        """Stores recalls, which each process reads at its next renewal."""

    def recall_calendar(self, stream: str, version: int) -> None:
        """Stores a recall for every process, of its claims under earlier versions of a calendar."""

    def wait_for_claims(self) -> None:
        """Returns once every claim transaction that was in progress has ended."""

    def end(self, lease: int) -> None:
        """Marks the lease dead, so that the reaper takes over its claims without waiting."""

    def reap(self) -> tuple[int, dict[int, Instant]]:
        """Marks expired leases dead. Returns their number, and every dead lease's watermark."""

    def delete(self, lease: int) -> None:
        """Deletes a dead lease and its recalls.

        The scheduler lease that was renewed last is kept, since it dates the start of an outage.
        """
