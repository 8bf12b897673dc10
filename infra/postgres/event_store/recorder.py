"""The `eventsourcing` recorder for the table `events`.

The library's own Postgres recorder locks the whole table at each append, to give all events one
order, and commits on a connection of its own. This one takes no table lock and joins its
connection's transaction. Events therefore have no global order, and there is no notification log:
each append adds a row to the outbox, which tells the relay what is new.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NoReturn, TypeAlias, cast
from uuid import UUID

from eventsourcing.persistence import (
    ApplicationRecorder,
    IntegrityError,
    NotSupportedError,
    StoredEvent,
)
from psycopg.errors import UniqueViolation

from domain.events import STORED_NAMES
from domain.job.job import MAX_VERSION
from domain.tenant import SecretSet, TenantCreated
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import OwnedEvent

# The primary key of an event: its stream id and its version.
EventKey: TypeAlias = tuple[str, int]

# These events tell the read side nothing, so they need no outbox row.
_UNPUBLISHED = {STORED_NAMES[TenantCreated], STORED_NAMES[SecretSet]}

# Both statements insert in the order of the key, so that two batches cannot deadlock. This one
# fails if any version is taken, and costs half as much as the next.
_INSERT_ALL = """
WITH outboxed AS (
    INSERT INTO outbox (size, ids, versions)
    SELECT cardinality($2::integer[]), $1::uuid[], $2 WHERE $6
)
INSERT INTO events (originator_id, originator_version, tenant, topic, state)
SELECT * FROM unnest($1, $2, $3, $4, $5) ORDER BY 1, 2
"""
# Skips the events whose versions are taken, and returns their keys.
_INSERT_EACH = """
WITH inserted AS (
    INSERT INTO events (originator_id, originator_version, tenant, topic, state)
    SELECT * FROM unnest($1::uuid[], $2::integer[], $3, $4, $5) ORDER BY 1, 2
    ON CONFLICT DO NOTHING
    RETURNING originator_id, originator_version
), outboxed AS (
    INSERT INTO outbox (size, ids, versions)
    SELECT count(*), array_agg(originator_id), array_agg(originator_version) FROM inserted
    WHERE $6 HAVING count(*) > 0
)
SELECT id::text, version FROM unnest($1, $2) AS offered (id, version)
WHERE (SELECT count(*) FROM inserted) < cardinality($2)
    AND (id, version) NOT IN (SELECT * FROM inserted)
"""

_COLUMNS = "originator_id::text, originator_version, topic, state"
_SELECT_STREAM = f"""
SELECT {_COLUMNS} FROM events
WHERE originator_id = $1::uuid AND originator_version > $2::bigint
    AND originator_version <= $3::bigint
ORDER BY originator_version {{direction}} LIMIT $4::bigint
"""
_LAST_OF_STREAM = f"""LATERAL (
    SELECT {_COLUMNS} FROM events WHERE originator_id = id ORDER BY originator_version DESC LIMIT 1
) AS last"""
_SELECT_LAST = f"SELECT last.* FROM unnest($1::uuid[]) AS id, {_LAST_OF_STREAM}"
_SELECT_LAST_BETWEEN = f"""
SELECT last.* FROM (
    SELECT DISTINCT ON (originator_id) originator_id AS id FROM events
    WHERE originator_id > $1::uuid AND originator_id < $2::uuid ORDER BY originator_id LIMIT $3
) AS streams, {_LAST_OF_STREAM}
"""
_SELECT_LAST_OF_TOPICS = f"""
SELECT {_COLUMNS} FROM events
WHERE originator_id = $1::uuid AND originator_version <= $2::bigint AND topic = ANY($3)
ORDER BY originator_version DESC LIMIT 1
"""
_SELECT_FIRST = f"""
SELECT {_COLUMNS} FROM events WHERE originator_id = ANY($1::uuid[]) AND originator_version = 1
"""
_SELECT_ALL = f"""
SELECT {_COLUMNS} FROM events WHERE originator_id = ANY($1::uuid[]) ORDER BY originator_version
"""
_SELECT_PAGE = f"""
SELECT {_COLUMNS} FROM events
WHERE (originator_id, originator_version) > ($1::uuid, $2) AND originator_id < $3::uuid
ORDER BY events.originator_id, originator_version LIMIT $4
"""


class BatchRecorder(ApplicationRecorder):
    """Inserts a batch of events with one statement, and selects events by stream."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def insert_events(
        self,
        stored_events: Sequence[StoredEvent],
        *,
        on_conflict: Callable[[Iterable[EventKey]], None] | None = None,
        **_: Any,
    ) -> None:
        """Inserts all the events, or raises `IntegrityError` if a version is taken.

        With `on_conflict` it inserts the events whose versions are free, and passes the keys of the
        others to that function.
        """
        if not stored_events:
            return
        events = cast(Sequence[OwnedEvent], stored_events)
        parameters = (
            uuids([event.originator_id for event in events]),
            literals([event.originator_version for event in events]),
            texts([event.tenant for event in events]),
            texts([event.topic for event in events]),
            blobs([event.state for event in events]),
            any(event.topic not in _UNPUBLISHED for event in events),
        )
        if on_conflict:
            on_conflict(self._sql(_INSERT_EACH, *parameters))
            return
        try:
            self._sql(_INSERT_ALL, *parameters)
        except UniqueViolation as error:
            raise IntegrityError(str(error)) from error

    def select_events(
        self,
        originator_id: UUID | str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> list[StoredEvent]:
        statement = _SELECT_STREAM.format(direction="DESC" if desc else "ASC")
        last = MAX_VERSION if lte is None else lte
        return self._select(statement, str(originator_id), gt or 0, last, limit)

    def select_all_events(self, streams: Collection[str]) -> list[StoredEvent]:
        """Returns every event of the streams, in the order of their versions."""
        return self._select(_SELECT_ALL, uuids(streams)) if streams else []

    def select_first_events(self, streams: Collection[str]) -> list[StoredEvent]:
        """Returns the first event of each of the streams that exists."""
        return self._select(_SELECT_FIRST, uuids(streams)) if streams else []

    def select_last_events(self, streams: Collection[str]) -> list[StoredEvent]:
        """Returns the last event of each of the streams that exists."""
        return self._select(_SELECT_LAST, uuids(streams)) if streams else []

    def select_last_events_between(self, after: str, before: str, limit: int) -> list[StoredEvent]:
        """Returns the last event of each of the first `limit` streams between two stream ids."""
        return self._select(_SELECT_LAST_BETWEEN, after, before, limit)

    def select_last_of_topics(
        self, stream: str, version: int, topics: Collection[str]
    ) -> StoredEvent | None:
        """Returns the stream's last event up to `version` that has one of those stored names."""
        return next(
            iter(self._select(_SELECT_LAST_OF_TOPICS, stream, version, texts(topics))), None
        )

    def select_page(self, after: EventKey, before: str, limit: int) -> list[StoredEvent]:
        """Returns the events that follow the key `after`, of streams whose ids precede `before`."""
        return self._select(_SELECT_PAGE, *after, before, limit)

    def _select(self, statement: str, *parameters: object) -> list[StoredEvent]:
        return [StoredEvent(*row) for row in self._sql(statement, *parameters)]

    def _no_notification_log(self, *_: Any, **__: Any) -> NoReturn:
        raise NotSupportedError("events have no global order; read the outbox instead")

    select_notifications = max_notification_id = subscribe = _no_notification_log
