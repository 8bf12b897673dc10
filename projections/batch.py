"""What the relay hands to a projector, directly or as the JSON of a Kafka record."""

from base64 import b64encode
from contextlib import suppress
from typing import Any, Literal

from msgspec import DecodeError, Raw, Struct, field, json

from projections.published import CalendarRow, JobRow, LimitsRow, PollRow, RunRow


class Checkpoint(Struct, frozen=True):
    """All that the cell committed up to `as_of` has gone down this partition."""

    cell: str
    as_of: int
    # Every cell that the relay knows, so that one whose relay is silent holds `as_of` back too.
    cells: tuple[str, ...]
    partition: int = 0
    partitions: int = 1
    # ClickHouse has had a checkpoint this late, and the outbox rows that came with it are gone.
    confirmed: int = 0


class Home(Struct, frozen=True):
    """A cell that holds a tenant's events, or no longer does. Each move raises the `rank`."""

    tenant: str
    cell: str
    rank: int = 0
    gone: bool = False


class Tombstone(Struct, frozen=True):
    """Says that a cell had deleted the last row of an erased tenant at `deleted_at`."""

    tenant: str
    cell: str
    deleted_at: int
    # The tenant's streams that had an event set aside. Such a row does not name its tenant.
    set_aside: tuple[str, ...] = ()
    # Whether ClickHouse has deleted the tenant's rows. Only the stored row ever says so.
    purged: bool = False


class SetAside(Struct, frozen=True):
    """What could not be projected, and why.

    The body of a "record" is its bytes in base64. That of an "event" is only where to find it,
    `cell/stream/version`, because what cannot be read cannot be cleared of secrets.
    """

    kind: Literal["record", "event"]
    body: str
    error: str

    @classmethod
    def record(cls, record: bytes, error: Exception) -> "SetAside":
        return cls("record", b64encode(record).decode(), str(error)[:1000])


class Batch(Struct):
    # A change that adds no mere field takes a new number, which older projectors set aside.
    format: Literal[1] = 1
    runs: list[RunRow] = []
    jobs: list[JobRow] = []
    set_aside: list[SetAside] = []
    checkpoints: list[Checkpoint] = field(default_factory=list, name="marks")
    homes: list[Home] = []
    calendars: list[CalendarRow] = []
    limits: list[LimitsRow] = []
    polls: list[PollRow] = []
    tombstones: list[Tombstone] = []
    # The cell whose events these are, and its time just before they were read (see `erasure.py`).
    cell: str = ""
    read_at: int = 0

    def extend(self, other: "Batch") -> None:
        self.tombstones += other.tombstones
        self.runs += other.runs
        self.jobs += other.jobs
        self.set_aside += other.set_aside
        self.checkpoints += other.checkpoints
        self.homes += other.homes
        self.calendars += other.calendars
        self.limits += other.limits
        self.polls += other.polls


def without_superseded(rows: list[RunRow]) -> list[RunRow]:
    """Each run's latest row, and the earlier ones that alone tell of an attempt."""
    latest: dict[str, int] = {}
    for row in rows:
        if row.version > latest.get(row.id, 0):
            latest[row.id] = row.version
    return [row for row in rows if row.version == latest[row.id] or row.has_setback]


_decoder = json.Decoder(Batch)
_loose_decoder = json.Decoder(dict[str, int | str | list[Raw]])


def encode(batch: Batch) -> bytes:
    return json.encode(batch)


def decode(record: bytes) -> Batch:
    """Never fails: what cannot be read comes back as set aside."""
    try:
        _require_format(record)
        return _decoder.decode(record)
    except (DecodeError, ValueError, RecursionError) as error:
        batch, pieces = Batch(), _pieces(record)
        if len(pieces) < 2:
            batch.set_aside.append(SetAside.record(record, error))
        else:
            for piece in pieces:
                batch.extend(decode(piece))
    with suppress(DecodeError, ValueError, RecursionError):
        origin = json.decode(record, type=_Origin)
        batch.cell, batch.read_at = origin.cell, origin.read_at
    return batch


class _Origin(Struct):
    cell: str
    read_at: int


class _Head(Struct):
    format: Literal[1]


def _require_format(record: bytes) -> None:
    """Any JSON object would otherwise pass for an empty batch, and be dropped in silence."""
    if not record.startswith(b'{"format":'):
        json.decode(record, type=_Head)


def _pieces(record: bytes) -> list[bytes]:
    """A record of its own for each row, so that a bad one takes no other with it."""
    with suppress(DecodeError, ValueError, RecursionError):
        json.decode(record, type=_Head)
        parts: dict[str, Any] = _loose_decoder.decode(record)
        return [
            json.encode({"format": 1, name: [row]})
            for name, rows in parts.items()
            if isinstance(rows, list)
            for row in rows
        ]
    return []
