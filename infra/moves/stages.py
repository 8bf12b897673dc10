"""A move's row in each of its two cells.

A tenant's moves are numbered, and each step checks its number in its own transaction. So a newer
move takes over from an older one, which can change nothing more, however late it wakes.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from commands.ports import Conflict
from domain.errors import WrongState
from domain.times import MINUTE, SECOND, Duration
from infra.postgres.fence import Stage
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore

# A move that gives no sign of life for so long while it copies is called off.
COPYING_LAPSES: Duration = 2 * MINUTE
POLL_SECONDS = 0.02

_IN_TRANSACTIONS = """
SELECT virtualtransaction FROM pg_locks
WHERE relation = 'moves'::regclass AND mode = 'RowShareLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Overtaken(WrongState):
    def __init__(self, tenant: str) -> None:
        super().__init__(
            f"another move of {tenant} has taken over, or this one stalled and was called off;"
            " `tickwell tenants list` shows where the tenant is"
        )


class Move(NamedTuple):
    """As one cell knows it. `cell` is the other one."""

    tenant: str
    number: int
    stage: Stage
    cell: str


def frozen_lapses(store: PostgresStore) -> Duration:
    """Longer than a stalled node can keep a transaction open."""
    return max(store.lease, 5 * SECOND)


def read(store: PostgresStore, tenant: str) -> Move | None:
    with store.session() as session:
        rows = session.sql(
            "SELECT tenant, number, stage, cell FROM moves WHERE tenant = $1", tenant
        )
    return Move(*rows[0]) if rows else None


def unfinished(store: PostgresStore, *, lapsed: bool = False) -> list[Move]:
    with store.session() as session:
        rows = session.sql(
            """
            SELECT tenant, number, stage, cell FROM moves
            WHERE stage NOT IN ('here', 'gone') AND (NOT $1 OR lapses_at < now_ms())
            """,
            lapsed,
        )
    return [Move(*row) for row in rows]


def begin(source: PostgresStore, tenant: str, to: str) -> Move | None:
    """None if the tenant has left meanwhile."""
    with source.transaction() as session:
        rows = session.sql(
            """
            INSERT INTO moves (tenant, number, stage, cell, lapses_at)
            VALUES ($1, 1, 'copying', $2, now_ms() + $3)
            ON CONFLICT (tenant) DO UPDATE SET number = moves.number + 1, stage = 'copying',
                cell = $2, lapses_at = excluded.lapses_at
            WHERE moves.stage IN ('here', 'copying', 'frozen') RETURNING number
            """,
            tenant,
            to,
            COPYING_LAPSES,
        )
        if tenant in session.fence.shut:
            excuse_silence(session, tenant, source.lease)
    return Move(tenant, rows[0][0], "copying", to) if rows else None


def expect(target: PostgresStore, move: Move, source: str) -> Move:
    """Shuts the tenant in the cell that it goes to, so that its rows can gather there unseen."""
    with target.session() as session:
        if not session.sql(
            """
            INSERT INTO moves (tenant, number, stage, cell) VALUES ($1, $2, 'arriving', $3)
            ON CONFLICT (tenant) DO UPDATE SET number = $2, stage = 'arriving', cell = $3
            WHERE moves.number < $2 AND moves.stage IN ('gone', 'arriving') RETURNING true
            """,
            move.tenant,
            move.number,
            source,
        ):
            raise Overtaken(move.tenant)
    return Move(move.tenant, move.number, "arriving", source)


@contextmanager
def step(store: PostgresStore, move: Move, then: Stage | None = None) -> Iterator[PostgresSession]:
    """A transaction past the fence, if the move is still at its stage. It is a sign of life."""
    stage = then or move.stage
    # After "left" a node finishes the hand-over at once, in case the mover does not.
    patience = {"copying": COPYING_LAPSES, "frozen": frozen_lapses(store), "left": 0}.get(stage)
    with store.transaction(mover_of=move.tenant) as session:
        if not session.sql(
            """
            UPDATE moves SET stage = $4, lapses_at = now_ms() + $5::bigint
            WHERE tenant = $1 AND number = $2 AND stage = $3 RETURNING true
            """,
            *move[:3],
            stage,
            patience,
        ):
            raise Overtaken(move.tenant)
        yield session


def take_step(
    store: PostgresStore,
    move: Move,
    work: Callable[[PostgresSession], None],
    then: Stage | None = None,
) -> None:
    """For work that takes the nodes' own locks, and so may lose to one of them."""
    while True:
        with suppress(Conflict):
            with step(store, move, then) as session:
                work(session)
            return


def advance(store: PostgresStore, move: Move, then: Stage | None = None) -> Move:
    with step(store, move, then):
        return move._replace(stage=then or move.stage)


def call_off(source: PostgresStore, move: Move) -> None:
    with step(source, move, "here") as session:
        if move.stage == "frozen":
            excuse_silence(session, move.tenant, source.lease)
    with source.transaction() as session:
        session.set_statement_timeout(None)
        # One statement, so that it sees no note that was made for a later move.
        session.sql(
            """
            DELETE FROM changed_streams WHERE tenant = $1
                AND (SELECT stage FROM moves WHERE tenant = $1) = 'here'
            """,
            move.tenant,
        )


def excuse_silence(session: PostgresSession, tenant: str, lease: Duration) -> None:
    """No heartbeat or report could come in while the tenant was frozen."""
    session.sql(
        """
        UPDATE open_runs SET review_at = now_ms() + $2
        WHERE running AND tenant = $1 AND review_at < now_ms() + $2
        """,
        tenant,
        lease,
    )


def outwait_transactions(store: PostgresStore, meanwhile: Callable[[], object]) -> None:
    """Return once every transaction has ended that may have read an earlier stage."""

    def current() -> set[tuple[str]]:
        with store.session() as session:
            return set(session.sql(_IN_TRANSACTIONS))

    earlier = current()
    while earlier := earlier & current():
        meanwhile()
        time.sleep(POLL_SECONDS)
