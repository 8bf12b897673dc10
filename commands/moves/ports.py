"""What placing and moving tenants need of a cell, beyond the ports that all commands use."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Concatenate, Literal, NamedTuple, ParamSpec, Protocol, Self, TypeAlias, TypeVar

from commands.ports import Session, Store
from domain.times import Duration, Instant

P = ParamSpec("P")
T = TypeVar("T")

# The cell that a tenant leaves goes through: here, copying, frozen, left, clearing, gone.
# The cell that it goes to goes through: arriving, here.
# An erasure puts every cell at "erasing", and leaves one at "here" and the others at "gone".
Stage: TypeAlias = Literal[
    "here", "copying", "frozen", "left", "clearing", "gone", "arriving", "erasing"
]


class Move(NamedTuple):
    """A tenant's move as one of its two cells records it. `cell` names the other of the two."""

    tenant: str
    number: int
    stage: Stage
    cell: str


class StreamPage(NamedTuple):
    """One page of a scan of all of a cell's events for the streams of one tenant."""

    streams: list[str]
    events_scanned: int
    # The next page starts after this stream, which may belong to any tenant.
    last_stream: str


class UnrelayedEvents(NamedTuple):
    """Events that may not have reached history yet, named by stream and version."""

    # When the oldest was recorded. A cell prunes nothing that has ended since.
    recorded_at: Instant
    streams: list[str]
    versions: list[int]


class Moves(Protocol):
    """A cell's record of each tenant's latest move, and of the streams that changed during it."""

    def read(self, tenant: str) -> Move | None: ...
    def unfinished(self, *, stalled_only: bool) -> list[Move]:
        """Returns the moves that are under way, or only those whose timeout has passed."""

    def begin(self, tenant: str, to: str, timeout: Duration) -> Move | None:
        """Records a move at "copying" under the next number. Returns None if the tenant left."""

    def expect(self, move: Move, source: str) -> bool:
        """Records the move as "arriving". Returns False if a newer move has been here."""

    def advance(self, move: Move, stage: Stage, timeout: Duration | None) -> bool:
        """Sets the stage and restarts the timeout. Returns False if the record is not `move`."""

    def shut_for_erasure(self, tenant: str) -> None:
        """Sets the stage to "erasing" under the next number, whatever the stage was."""

    def put(self, move: Move) -> None:
        """Replaces the record of a tenant that is at "erasing"."""

    def changes(self, tenant: str, limit: int) -> dict[int, str]:
        """Returns the tenant's oldest change notes: the stream that changed, by the note's id."""

    def delete_changes(self, tenant: str, ids: Collection[int]) -> None: ...
    def delete_all_changes(self, tenant: str) -> None:
        """Deletes the tenant's change notes, unless another move has begun and needs them."""


class TenantRows(Protocol):
    """Finds, copies and deletes a tenant's events and working rows. It knows nothing of moves."""

    def streams_after(self, tenant: str, after: str) -> StreamPage | None:
        """Scans a bounded number of the events after that stream. Returns None at the end."""

    def copy_streams(self, source: Self, streams: Collection[str]) -> None:
        """Brings these streams up to date from another cell. It is safe to repeat."""

    def copy_limiters(self, source: Self, tenant: str) -> None:
        """Copies the rows of the tenant and its throttles, whose meters change with no event."""

    def delete_streams(self, streams: Collection[str]) -> None: ...
    def delete_heads(self, tenant: str) -> None: ...
    def delete_tenant(self, tenant: str) -> None:
        """Deletes the tenant's own row and its change notes, which belong to no stream."""


class Unrelayed(Protocol):
    """Finds a tenant's events that history still lacks, and queues such events for the relay."""

    def outbox_ids(self, until: Instant) -> list[int]:
        """Returns the ids of all tenants' outbox rows that were recorded up to that time."""

    def in_outbox(self, tenant: str, ids: Sequence[int]) -> UnrelayedEvents | None: ...
    def set_aside(self, tenant: str) -> UnrelayedEvents | None: ...
    def add_to_outbox(self, events: UnrelayedEvents) -> None: ...


class Handover(Protocol):
    """Restores, in the cell where a tenant opens, the state that is not copied with its rows."""

    def add_heads(self, tenant: str) -> None:
        """Adds a head for each of the tenant's lanes that has work."""

    def extend_reviews(self, tenant: str) -> None:
        """Keeps the reaper from the tenant's running attempts for one lease from now."""

    def scheduler_renewals(self) -> list[Instant]:
        """Returns when a scheduler last renewed its lease: lately, and before each outage."""

    def adopt_scheduler_renewals(self, renewals: Sequence[Instant]) -> None:
        """Counts another cell's renewals as this cell's, so that its outages begin no earlier.

        Only a renewal within one lease of this cell's own counts. After that, this cell's
        schedulers were really gone.
        """


class Placements(Protocol):
    """The list of which cell has each tenant. Only the main cell keeps it."""

    def find(self, tenants: Collection[str]) -> dict[str, str]: ...
    def page(self, after: str, limit: int) -> list[tuple[str, str]]:
        """Returns tenants and their cells, in the order of the tenants' names."""

    def version(self) -> tuple[int, int]:
        """Returns a value that changes whenever a tenant is placed or moved."""

    def next_number(self) -> int:
        """Returns the next value of the counter by which new tenants are placed round-robin."""

    def add(self, tenant: str, cell: str) -> str:
        """Places the tenant unless it is placed already. Returns its cell in either case."""

    def record_move(self, move: Move) -> None:
        """Places the tenant in `move.cell`, unless a newer move has been recorded."""

    def occupied_cells(self, excluded_cells: Collection[str]) -> list[str]:
        """Returns the cells that have a tenant."""


class MoveSession(Session, Protocol):
    """A session with the further tables that placing and moving tenants use."""

    @property
    def moves(self) -> Moves: ...
    @property
    def tenant_rows(self) -> TenantRows: ...
    @property
    def unrelayed(self) -> Unrelayed: ...
    @property
    def handover(self) -> Handover: ...
    @property
    def placements(self) -> Placements: ...


class MoveStore(Store, Protocol):
    """One cell, whose sessions have the tables that placing and moving tenants use."""

    @property
    def lease(self) -> Duration:
        """How long a process's lease lasts without a renewal."""

    def transaction(self, mover_of: str | None = None) -> AbstractContextManager[MoveSession]:
        """`mover_of` names a tenant that the fence lets through even though it is shut."""

    def session(self) -> AbstractContextManager[MoveSession]: ...
    def now(self) -> Instant: ...
    def estimated_events(self) -> int: ...


class AsyncMoveStore(Protocol):
    """Runs a blocking function of a cell's store without blocking the event loop."""

    def call(
        self, work: Callable[Concatenate[MoveStore, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...


# Each cell's store, by the cell's name.
Stores: TypeAlias = Mapping[str, MoveStore]
