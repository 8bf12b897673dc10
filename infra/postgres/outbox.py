"""The relay's side of a cell: what is waiting in the outbox, and the events that it names."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from domain.times import SECOND, Instant
from infra.postgres.driver.sql import literals
from infra.postgres.store import PostgresStore

# A stream's id, a version, the event's stored name and its bytes.
Stored: TypeAlias = tuple[str, int, str, bytes]

_ROWS_IN_VIEW = 2000
# A transaction of no more events than this goes ahead of a backlog.
_SMALL = 100
_COLUMNS = "originator_id::text, originator_version, topic, state"


@dataclass(frozen=True)
class Portion:
    """The outbox rows of one pass."""

    # Each row's id, and how many events it names.
    sizes: dict[int, int]
    # With these passed on, so is everything that was committed up to this time.
    complete_to: Instant
    is_all: bool
    depth: int


class Outbox:
    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def now(self) -> Instant:
        """Returns the time by the cell's clock."""
        return self._store.now()

    def next_portion(self, budget: int, sent: Collection[int]) -> Portion:
        """The oldest rows, up to about `budget` events, and as much again of small later ones.

        Rows do not commit in the order of their ids, so there is no cursor: those that have been
        `sent` and are not yet deleted are left out by name.
        """
        # The time first: whatever had committed by then is in the rows that are read next.
        now = self._store.now()
        with self._store.connection() as connection:
            select = (
                "SELECT id, size, recorded_at FROM outbox"
                " WHERE id NOT IN (SELECT unnest(%s::bigint[])) ORDER BY id"
            )
            left_out = [literals(list(sent))]
            oldest = connection.execute(f"{select} LIMIT {_ROWS_IN_VIEW}", left_out).fetchall()
            taken = _within(oldest, budget)
            if len(taken) == len(oldest) < _ROWS_IN_VIEW:
                return Portion(taken, now, True, len(oldest) + len(sent))
            newest = connection.execute(f"{select} DESC LIMIT {_ROWS_IN_VIEW}", left_out).fetchall()
        # One tenant's flood comes in large transactions, and should not hide the others' runs.
        small = [row for row in newest if row[1] <= _SMALL and row[0] not in taken]
        # A row gets its id and its time together, so no later row committed much before this.
        first_left = oldest[min(len(taken), len(oldest) - 1)]
        last = (newest or oldest)[0]
        unsent = len(oldest) if len(oldest) < _ROWS_IN_VIEW else last[0] - oldest[0][0] + 1
        complete_to = min(now, first_left[2] - SECOND)
        return Portion(taken | _within(small, budget), complete_to, False, unsent + len(sent))

    def events(self, ids: Sequence[int]) -> Iterator[Stored]:
        # LIMIT keeps the plan to one look-up for each event, whatever the statistics say.
        return self._stream(
            f"""SELECT {_COLUMNS} FROM outbox, unnest(ids, versions) AS named(stream, version),
                LATERAL (
                    SELECT * FROM events
                    WHERE originator_id = stream AND originator_version = version LIMIT 1
                ) AS event
            WHERE outbox.id = ANY(%s::bigint[])""",
            [list(ids)],
        )

    def delete(self, ids: Sequence[int], checkpoint: Instant) -> None:
        """`checkpoint` is the latest that reached ClickHouse with these rows."""
        with self._store.connection() as connection:
            connection.execute(
                """WITH arrived AS (DELETE FROM outbox WHERE id = ANY(%s::bigint[]))
                INSERT INTO confirmed_mark (as_of) VALUES (%s) ON CONFLICT (only_row)
                DO UPDATE SET as_of = greatest(confirmed_mark.as_of, excluded.as_of)""",
                [list(ids), checkpoint],
            )

    def confirmed(self) -> Instant:
        """A ClickHouse with no checkpoint this late lacks events that have left the outbox."""
        with self._store.connection() as connection:
            rows = connection.execute("SELECT as_of FROM confirmed_mark").fetchall()
        return int(rows[0][0]) if rows else 0

    def keep(self, events: Sequence[tuple[str, int]]) -> None:
        """Keep the pruner from the streams of these events, which were set aside."""
        if events:
            with self._store.connection() as connection:
                connection.execute(
                    "INSERT INTO set_aside_events (stream, version)"
                    " SELECT * FROM unnest(%s::uuid[], %s::integer[])"
                    " ON CONFLICT DO NOTHING",
                    [list(column) for column in zip(*events, strict=True)],
                )

    def kept(self) -> list[tuple[str, int]]:
        with self._store.connection() as connection:
            rows = connection.execute("SELECT stream::text, version FROM set_aside_events")
            return [(stream, version) for stream, version in rows]

    def release(self, stream: str, version: int) -> None:
        with self._store.connection() as connection:
            connection.execute(
                "DELETE FROM set_aside_events WHERE stream = %s::uuid AND version = %s",
                [stream, version],
            )

    def events_after(self, stream: str, version: int, count: int) -> Iterator[Stored]:
        """From the whole store, in the order of its key."""
        return self._stream(
            f"""SELECT {_COLUMNS} FROM events
            WHERE (originator_id, originator_version) > (%s::uuid, %s)
            ORDER BY events.originator_id, originator_version LIMIT %s""",
            [stream, version, count],
        )

    def _stream(self, query: str, parameters: Sequence[object]) -> Iterator[Stored]:
        """A few at a time, since a job's event may hold a payload of 256 KiB."""
        with self._store.connection() as connection:
            yield from connection.cursor().stream(query, parameters, binary=True, size=200)


def _within(rows: Sequence[tuple[int, ...]], budget: int) -> dict[int, int]:
    """The sizes of the first rows, up to the one with which the budget is used up."""
    sizes = {}
    for row_id, size, _ in rows:
        if budget <= 0:
            break
        sizes[row_id] = size
        budget -= size
    return sizes
