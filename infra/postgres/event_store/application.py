"""The `eventsourcing` application, put together from our mapper, recorder and repository."""

from collections.abc import Sequence

from eventsourcing.application import Application
from eventsourcing.utils import Environment, EnvType

from domain.events import Event
from infra.postgres.driver.sql import Sql
from infra.postgres.event_store.recorder import BatchRecorder, EventKey
from infra.postgres.event_store.repository import StateRepository
from infra.postgres.mapper import EventMapper


class Aggregates(Application[str]):
    """Saves and loads jobs, runs, tenants, throttles and calendars on one connection.

    Each connection has its own, so that events are written in that connection's transaction,
    together with the working tables.

    Events go straight to the application's event store. `Application.save` would first check each
    against a runtime protocol, which costs more than encoding it (benchmarks/libraries/events.py).
    """

    name = "tickwell"
    recorder: BatchRecorder
    repository: StateRepository

    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        super().__init__()

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        # By default, the process's environment variables could switch on caches and snapshots.
        return Environment(name, {})

    def construct_mapper(self) -> EventMapper:
        return EventMapper()

    def construct_recorder(self) -> BatchRecorder:
        return BatchRecorder(self._sql)

    def construct_repository(self) -> StateRepository:
        return StateRepository(self.events, self.recorder)

    def append_all(self, events: Sequence[Event]) -> None:
        """Stores all the events, or raises the library's `IntegrityError` if a version is taken."""
        self.events.put(events)

    def append_each(self, events: Sequence[Event]) -> Sequence[Event]:
        """Stores each event whose version is free, and returns the events that it stored."""
        taken: set[EventKey] = set()
        self.events.put(events, on_conflict=taken.update)
        if not taken:
            return events
        return [e for e in events if (e.originator_id, e.originator_version) not in taken]
