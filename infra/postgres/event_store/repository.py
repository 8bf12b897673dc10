"""The `eventsourcing` repository, with loads of many aggregates in one statement.

Every event carries its aggregate's whole state, so a load needs only the last event up to the
version that is wanted, and works even if earlier events are gone.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

from eventsourcing.application import AggregateNotFoundError, Repository
from eventsourcing.persistence import EventStore, MapperDeserialisationError, StoredEvent
from msgspec.structs import replace

from domain.errors import Unavailable
from domain.events import Aggregate, Event, state_of
from domain.job.definition import Payload
from domain.job.events import JobDefined, JobEvent
from domain.job.job import Job
from domain.run.events import RunEvent, RunStaged
from domain.run.run import Run
from infra.postgres.event_store.recorder import BatchRecorder
from infra.postgres.mapper import DEFINING_TOPICS

log = logging.getLogger(__name__)

# How many of a damaged job's events are searched for one that can be read.
_SALVAGE_DEPTH = 10


def last_state(state: Any, events: Iterable[Any]) -> Any:
    """Returns the state in the last event. It is the `projector_func` for every aggregate."""
    for event in events:
        state = state_of(event)
    return state


class StateRepository(Repository[str]):
    """Implements the port `Repository`. The library's `get` loads one aggregate at any version."""

    def __init__(self, event_store: EventStore[str], recorder: BatchRecorder) -> None:
        # Each event serves as a snapshot, so `get` reads none of the events before it.
        super().__init__(event_store, snapshot_store=event_store)
        self._recorder = recorder

    def load(self, stream: str, version: int | None = None) -> Aggregate | None:
        try:
            return cast(Aggregate, self.get(stream, version=version, projector_func=last_state))
        except AggregateNotFoundError:
            return None

    def job_version(self, stream: str, version: int) -> tuple[Job, Payload] | None:
        try:
            job = self.load(stream, version)
            if not isinstance(job, Job) or job.version != version:
                return None
            stored = self._recorder.select_last_of_topics(stream, version, DEFINING_TOPICS)
            defining = cast(JobDefined, self._decode(stored)) if stored else None
        except MapperDeserialisationError as error:
            log.error("a stored job cannot be read: %s", error, extra={"stream": stream})
            raise Unavailable(
                "this version of the job cannot be read; the node's log has the cause"
            ) from error
        # The deletion of an unreadable job may hold a dummy, to which no payload belongs.
        if defining is None or defining.job.payload_digest != job.payload_digest:
            return None
        return job, defining.payload

    def history(self, stream: str) -> list[Event]:
        return cast(list[Event], list(self.event_store.get(stream)))

    def histories(self, streams: Collection[str]) -> dict[str, list[Event]]:
        found: dict[str, list[Event]] = defaultdict(list)
        for stored in self._recorder.select_all_events(streams):
            found[str(stored.originator_id)].append(self._decode(stored))
        return found

    def version(self, stream: str) -> int:
        last = self._recorder.select_last_events([stream])
        return last[0].originator_version if last else 0

    def runs(self, ids: Collection[str]) -> dict[str, Run]:
        # `get` takes a statement for each run, and a planner pass looks up 1,500 of them.
        events = map(self._decode, self._recorder.select_last_events(ids))
        return {event.run.id: event.run for event in events if isinstance(event, RunEvent)}

    def own_payloads(self, ids: Collection[str]) -> dict[str, Payload]:
        payloads = {}
        for stored in self._recorder.select_first_events(ids):
            with suppress(MapperDeserialisationError):
                if isinstance(event := self._decode(stored), RunStaged) and event.payload:
                    payloads[event.run.id] = event.payload
        return payloads

    def runs_between(self, after: str, before: str, limit: int) -> list[Run]:
        runs = []
        for stored in self._recorder.select_last_events_between(after, before, limit):
            try:
                if isinstance(event := self._decode(stored), RunEvent):
                    runs.append(event.run)
            except MapperDeserialisationError:
                extra = {"run": stored.originator_id}
                log.error("a stored run cannot be read, and is kept", extra=extra)
        return runs

    def salvage_job(self, stream: str) -> tuple[Job | None, int]:
        latest = self._recorder.select_events(stream, desc=True, limit=_SALVAGE_DEPTH)
        version = latest[0].originator_version if latest else 0
        for stored in latest:
            with suppress(MapperDeserialisationError):
                if isinstance(event := self._decode(stored), JobEvent):
                    return replace(event.job, version=version), version
        return None, version

    def replay(self, first: str, before: str, page_size: int) -> Iterator[list[Event]]:
        """Yields, in pages, every event of the streams from the id `first` up to `before`."""
        after = (first, 0)
        while page := self._recorder.select_page(after, before, page_size):
            after = (str(page[-1].originator_id), page[-1].originator_version)
            yield list(map(self._decode, page))

    def _decode(self, stored: StoredEvent) -> Event:
        return cast(Event, self.event_store.mapper.to_domain_event(stored))
