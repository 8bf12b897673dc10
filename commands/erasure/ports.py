"""The stages of a tenant's erasure, and what erasing needs of a cell.

Every cell takes part, since a move may have left rows in any of them. Each keeps its own record and
goes through the stages by itself. The main cell's record also stands for the whole erasure.
"""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, TypeAlias

from commands.moves.ports import MoveSession, MoveStore

Stage: TypeAlias = Literal[
    # The tenant is shut, and its claims are being revoked.
    "stopping",
    "deleting",
    # The cell has no row of the tenant left, and its relay is asking the read side to erase it.
    "deleted",
    # The read side has nothing left that came from this cell.
    "purged",
    # Only the main cell has this stage. Everything is erased, and the cells are opening the name.
    "opening",
    "done",
]


class Erasure(NamedTuple):
    """One cell's record of a tenant's latest erasure."""

    tenant: str
    # Counts the erasures of this name, so that a late step of one cannot touch the name's next use.
    number: int
    stage: Stage
    # How far the scan of the cell's events for the tenant's streams has come.
    last_stream: str
    events_scanned: int


class Erasures(Protocol):
    """A cell's record of each tenant's latest erasure."""

    def read(self, tenant: str) -> Erasure | None: ...
    def unfinished(self, stages: Collection[Stage], limit: int) -> list[Erasure]:
        """Returns the erasures that are at one of these stages, oldest first."""

    def finished(self) -> list[str]:
        """Returns the tenants whose latest erasure is done."""

    def request(self, tenant: str, key: bytes | None) -> bool:
        """Records the name's next erasure, unless one is under way or had that idempotency key."""

    def join(self, erasure: Erasure) -> bool:
        """Records the main cell's erasure here. Returns False if this or a later one is known."""

    def advance(self, erasure: Erasure, stage: Stage) -> bool:
        """Locks the record and sets its stage. Returns False if its number or stage has changed."""

    def note_scanned(
        self, erasure: Erasure, streams: Collection[str], last_stream: str, events: int
    ) -> None:
        """Moves the scan on. Call it before deleting `streams`, to note those set aside."""


class ErasureSession(MoveSession, Protocol):
    """A session with the tables that moving and erasing tenants use."""

    @property
    def erasures(self) -> Erasures: ...


class ErasureStore(MoveStore, Protocol):
    """One cell, whose sessions have the tables that moving and erasing tenants use."""

    def transaction(
        self, mover_of: str | None = None
    ) -> AbstractContextManager[ErasureSession]: ...
    def session(self) -> AbstractContextManager[ErasureSession]: ...


# Each cell's store, by the cell's name.
Stores: TypeAlias = Mapping[str, ErasureStore]
