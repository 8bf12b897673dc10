"""The store of one cell, its sessions, and the errors that a transaction can end with.

Locks are taken in this order: tenant, job, throttle, run, lease. A job is locked through its
cursor. Only a claim locks runs without their job, and a claim never waits for a lock.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from commands.ports.calendars import Calendars
from commands.ports.jobs import Jobs, Sweeps
from commands.ports.lanes import Heads
from commands.ports.leases import Leases
from commands.ports.records import Archive, Keys, Repository, Versions
from commands.ports.runs import Runs
from commands.ports.tenants import Limiters, Tenants, Throttles
from domain.errors import Unavailable, WrongState
from domain.events import Event
from domain.job_runs.catch_up import Present


class Conflict(Exception):
    """The transaction lost a race with another and was rolled back. It may be tried again."""


class Elsewhere(Unavailable):
    """The tenant has moved to another cell, or is moving.

    `cell` names the cell to ask. It is None while the move is undecided, and the caller must wait.
    """

    def __init__(self, tenant: str, cell: str | None) -> None:
        super().__init__(f"the tenant {tenant} is moving to another cell; try again")
        self.tenant = tenant
        self.cell = cell


class BeingErased(WrongState):
    """The tenant is being erased, and no cell serves it until that is done."""

    def __init__(self, tenant: str) -> None:
        super().__init__(f"the tenant {tenant} is being erased; its name can be used again after")


class PartlyDone(Unavailable):
    """The tenant left the cell after part of a command had committed.

    The command is not repeated in the new cell, because only its caller knows whether that is safe.
    """


class Fence(Protocol):
    """Hides from a transaction the jobs and runs of tenants that this cell may not change."""

    @property
    def moving(self) -> Collection[str]:
        """The tenants whose move to or from this cell was unfinished when the transaction began."""

    @property
    def shut(self) -> Collection[str]:
        """The moving or erased tenants that this transaction can neither see nor change."""

    def elsewhere(self, tenants: Collection[str]) -> dict[str, Elsewhere | BeingErased]:
        """Returns an error for each of the tenants that this cell cannot serve now."""

    def open_transactions(self) -> set[str]:
        """Returns an id for each transaction in the cell that has read the fence and not ended."""


class Session(Protocol):
    """All of the store's ports on one connection, and so in one transaction if there is one."""

    @property
    def fence(self) -> Fence: ...
    @property
    def repository(self) -> Repository: ...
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
    def calendars(self) -> Calendars: ...
    @property
    def limiters(self) -> Limiters: ...
    @property
    def keys(self) -> Keys: ...
    @property
    def leases(self) -> Leases: ...
    @property
    def archive(self) -> Archive: ...
    @property
    def versions(self) -> Versions: ...

    def present(self) -> Present:
        """Returns the store's time, which decides what is due, and the outages up to that time."""

    def append(self, events: Sequence[Event]) -> list[Event]:
        """Stores each event whose version is free, and returns the events that it stored.

        The working tables and the outbox are updated in the same transaction.
        """

    def append_all(self, events: Sequence[Event]) -> None:
        """Stores all the events. If any version is taken, the transaction ends with `Conflict`."""


class Store(Protocol):
    """The database of one cell. Every method raises `Unavailable` if it cannot be reached."""

    def transaction(self) -> AbstractContextManager[Session]:
        """Opens a session that commits when the block ends, and rolls back on an exception."""

    def session(self) -> AbstractContextManager[Session]:
        """Opens a session in which each statement commits by itself."""
