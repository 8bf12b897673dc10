"""The eventsourcing library's application, with a recorder that appends in batches.

The library's recorder locks the whole table so that its notification log has an order. This one
takes no lock and keeps no such log: the outbox tells the relay what is new.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from eventsourcing.application import AggregateNotFoundError, Application
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from eventsourcing.utils import Environment, EnvType
from psycopg.rows import dict_row, tuple_row
from psycopg.sql import SQL

from domain.events import Event, tenant_of
from domain.ids import is_tenant_stream
from domain.run.run import Run
from infra.postgres.driver.pool import Pool
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import EventMapper

# Half the cost of the statement below, for a transaction that must have all its events or none.
_APPEND_ALL = """
WITH outboxed AS (
    INSERT INTO outbox (size, ids, versions)
    SELECT cardinality($2::integer[]), $1::uuid[], $2 WHERE $6
)
INSERT INTO events (originator_id, originator_version, tenant, topic, state)
SELECT * FROM unnest($1, $2, $3, $4, $5) ORDER BY 1, 2
"""
_APPEND_EACH = """
WITH won AS (
    INSERT INTO events (originator_id, originator_version, tenant, topic, state)
    SELECT * FROM unnest($1::uuid[], $2::integer[], $3, $4, $5) ORDER BY 1, 2
    ON CONFLICT DO NOTHING
    RETURNING originator_id, originator_version
), outboxed AS (
    INSERT INTO outbox (size, ids, versions)
    SELECT count(*), array_agg(originator_id), array_agg(originator_version) FROM won
    WHERE $6 HAVING count(*) > 0
)
SELECT originator_id::text, originator_version FROM won
WHERE (SELECT count(*) FROM won) < cardinality($2::integer[])
UNION ALL SELECT NULL, NULL WHERE NOT EXISTS (SELECT FROM won)
"""


class EventStore(Application[str]):
    name = "tickwell"

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        super().__init__()

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        # The library would read its settings from the process's environment.
        return Environment(name, {})

    def construct_mapper(self) -> EventMapper:
        return EventMapper()

    def construct_recorder(self) -> "_Recorder":
        recorder = _Recorder(_Datastore(self._pool), events_table_name="events")
        # The library names a schema. Like every other statement, this one follows the search path.
        recorder.select_events_statement = SQL(
            "SELECT originator_id, originator_version, topic, state FROM events"
            " WHERE originator_id = %s"
        ).format()
        return recorder

    def append(self, sql: Sql, events: Sequence[Event], *, each_alone: bool) -> list[Event]:
        """Gives the events whose versions were free. A taken one raises, unless `each_alone`."""
        winners: list[tuple[str, int]] = []
        # `save` would check each event against a runtime protocol, which is slower than storing it.
        self.events.put(
            cast(Any, events),
            sql=sql,
            statement=_APPEND_EACH if each_alone else _APPEND_ALL,
            tenants=list(map(tenant_of, events)),
            winners=winners,
        )
        if not winners:
            return list(events)
        won = set(winners)
        return [event for event in events if (event.originator_id, event.originator_version) in won]

    def run(self, run_id: str) -> Run | None:
        try:
            return cast(Run, self.repository.get(run_id, projector_func=_fold))
        except AggregateNotFoundError:
            return None

    def history(self, stream: str) -> list[Event]:
        return cast(list[Event], list(self.events.get(stream)))


def _fold(run: Any, events: Iterable[Any]) -> Any:
    for event in events:
        run = event.run
    return run


class _Recorder(PostgresApplicationRecorder):
    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """`winners` is filled only if some lost."""
        ids = [str(event.originator_id) for event in stored_events]
        kwargs["winners"] += kwargs["sql"](
            kwargs["statement"],
            uuids(ids),
            literals([event.originator_version for event in stored_events]),
            texts(kwargs["tenants"]),
            texts([event.topic for event in stored_events]),
            blobs([event.state for event in stored_events]),
            # A tenant's events hold its secret, and come in batches of their own.
            not is_tenant_stream(ids[0]),
        )


class _Datastore(PostgresDatastore):
    """Lends the recorder our connections, which follow a failover."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.schema = "unused"  # by any statement that is run
        self.originator_id_type = "uuid"
        self.enable_db_functions = False
        self.lock_timeout = 0
        self.db_type_names = set()

    def register_type_adapters(self) -> None:
        """The batch append needs no composite type."""

    @contextmanager
    def get_connection(self) -> Iterator[Any]:
        with self._pool.connection() as connection:
            connection.row_factory = cast(Any, dict_row)
            try:
                yield connection
            finally:
                connection.row_factory = tuple_row

    def close(self) -> None:
        """The pool is its owner's to close."""
