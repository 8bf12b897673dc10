"""The table `worker_polls`, through which web processes pass workers' polls to the relay.

A row holds all the polls that one process recorded at once. Polls are not history: one that is lost
is made up for by the worker's next.
"""

from collections.abc import Sequence

from msgspec import msgpack

from commands.dispatch.queues.poll_log import Poll
from domain.times import MINUTE, Duration, Instant
from infra.postgres.store import PostgresStore

# While no relay takes them, rows are kept for this long.
_RETENTION: Duration = MINUTE

_decoder = msgpack.Decoder(list[Poll])


def record(store: PostgresStore, polls: Sequence[Poll]) -> None:
    """Stores the polls, and deletes the rows that no relay has taken in time."""
    with store.session() as session:
        session.sql(
            """
            WITH expired AS (
                DELETE FROM worker_polls WHERE id IN (
                    SELECT id FROM worker_polls WHERE recorded_at < now_ms() - $2
                    FOR UPDATE SKIP LOCKED))
            INSERT INTO worker_polls (polls) VALUES ($1)
            """,
            msgpack.encode(polls),
            _RETENTION,
        )


def take(store: PostgresStore) -> list[tuple[Poll, Instant]]:
    """Deletes the stored polls, and returns each with its time."""
    with store.session() as session:
        rows = session.sql("DELETE FROM worker_polls RETURNING recorded_at, polls")
    return [(poll, at - poll.age) for at, polls in rows for poll in _decoder.decode(polls)]
