"""The database of one cell: its connections, their settings, and its transactions."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg
from eventsourcing.persistence import IntegrityError

from commands.ports import Conflict
from domain.errors import Unavailable
from domain.names import MAIN_CELL
from domain.times import SECOND, Duration, Instant
from infra import metrics
from infra.postgres.admin.identity import check_name
from infra.postgres.admin.migrations import schema_error
from infra.postgres.driver.connection import Connection
from infra.postgres.driver.pool import Pool
from infra.postgres.driver.sql import Sql
from infra.postgres.event_store.application import Aggregates
from infra.postgres.moves.fence import READ_MOVES
from infra.postgres.session import PostgresSession
from infra.settings import Settings

# The working tables swing between empty and a million rows within seconds, so their statistics
# are never right. Every statement is written for index lookups and nested loops, and these settings
# leave the query planner no other choice.
_PLANNER = {
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "enable_sort": "off",
    "max_parallel_workers_per_gather": "0",
    "jit": "off",
}
_LOST_A_RACE = (IntegrityError, psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected)


class PostgresStore:
    """Implements the port `Store`. `lease` is the length of a process's lease, and of a duty's."""

    def __init__(
        self,
        url: str,
        *,
        cell: str = MAIN_CELL,
        lease: Duration = 10 * SECOND,
        connections: int = 4,
    ) -> None:
        self._cell = cell
        self.lease = lease
        # The timeouts end a frozen node's transactions, and free its locks, before its lease ends.
        statement_timeout = max(lease * 4 // 5, 5 * SECOND)
        self._settings = _PLANNER | {
            "idle_in_transaction_session_timeout": str(lease * 4 // 5),
            "statement_timeout": str(statement_timeout),
        }
        self._begin = b"BEGIN; " + READ_MOVES
        self._pool = Pool(url, connections, self._set_up, statement_timeout)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lends a bare connection, for work that needs psycopg's own cursors."""
        with self._pool.connection() as (connection, _):
            yield connection

    @contextmanager
    def session(self) -> Iterator[PostgresSession]:
        with self._pool.connection() as (connection, aggregates):
            yield PostgresSession(connection, aggregates, self.lease)

    @contextmanager
    def transaction(self, mover_of: str | None = None) -> Iterator[PostgresSession]:
        """Opens a transaction. A move passes its tenant as `mover_of`, to get past the fence."""
        with self._pool.connection() as (connection, aggregates):
            begun = connection.execute(self._begin, prepare=False)
            while begun.nextset():
                pass
            moves = begun.fetchall()
            session = PostgresSession(connection, aggregates, self.lease, moves, mover_of)
            try:
                yield session
            except BaseException as error:
                with suppress(psycopg.Error):
                    connection.rollback()
                if isinstance(error, _LOST_A_RACE):
                    raise Conflict from error
                raise
            connection.commit()
        for (outcome, is_notice), count in session.outcomes.items():
            metrics.ATTEMPTS.labels(outcome).inc(count)
            if is_notice:
                metrics.NOTICE_ATTEMPTS.labels(outcome).inc(count)

    def now(self) -> Instant:
        """Returns the time by Postgres's clock."""
        with self.session() as session:
            return int(session.sql("SELECT now_ms()")[0][0])

    def estimated_events(self) -> int:
        """Returns Postgres's estimate of the number of events, or 0 if it has none."""
        with self.session() as session:
            ((count,),) = session.sql(
                "SELECT reltuples FROM pg_class WHERE oid = 'events'::regclass"
            )
        return max(int(count), 0)

    def lead(self, duty: str, owner: str) -> bool:
        """Takes or renews the sole right to run a duty. Returns False if another process has it."""
        with self.session() as session:
            return bool(
                session.sql(
                    """
                    INSERT INTO duties (duty, holder, expires_at) VALUES ($1, $2, now_ms() + $3)
                    ON CONFLICT (duty) DO UPDATE SET holder = $2, expires_at = excluded.expires_at
                    WHERE duties.holder = $2 OR duties.expires_at <= now_ms() RETURNING true
                    """,
                    duty,
                    owner,
                    self.lease,
                )
            )

    def resign(self, duty: str, owner: str) -> None:
        """Releases a duty, so that another process can take it without waiting for it to expire."""
        with self.session() as session:
            session.sql("DELETE FROM duties WHERE duty = $1 AND holder = $2", duty, owner)

    def close(self) -> None:
        self._pool.close()

    def _set_up(self, connection: Connection) -> Aggregates:
        """Checks that a new connection leads to this cell's migrated database, and sets it up."""
        if error := schema_error(connection):
            raise Unavailable(error)
        check_name(connection, self._cell)
        (backend,) = connection.execute("SELECT pg_backend_pid()").fetchall()[0]
        if backend == connection.info.backend_pid:
            connection.execute(self._set("SESSION"))
            connection.prepare_threshold = 5
        else:
            # A pooler such as PgBouncer is in between, so settings and prepared statements would
            # not outlast a transaction.
            self._begin = b"BEGIN; " + self._set("LOCAL") + b"; " + READ_MOVES
        return Aggregates(Sql(connection))

    def _set(self, scope: str) -> bytes:
        settings = self._settings.items()
        return "; ".join(f"SET {scope} {name} = {value}" for name, value in settings).encode()


@contextmanager
def open_stores(settings: Settings) -> Iterator[dict[str, PostgresStore]]:
    """Yields a store of its own for each cell, for work that spans cells and is done seldom."""
    with ExitStack() as stack:
        yield {
            cell: stack.enter_context(closing(PostgresStore(url, cell=cell, lease=settings.lease)))
            for cell, url in settings.cells.items()
        }
