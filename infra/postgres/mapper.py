"""Encodes events and aggregates for storage, as MessagePack arrays under stable names."""

from dataclasses import dataclass
from typing import Any

from eventsourcing.persistence import Mapper, MapperDeserialisationError, StoredEvent, Transcoder
from msgspec import DecodeError, msgpack

from domain.events import STORED_NAMES, Event, tenant_of
from domain.job.events import JobDefined
from domain.job.job import Job
from domain.named_calendar import NamedCalendar
from domain.run.run import Run
from domain.tenant import Tenant
from domain.throttle import Throttle

encode = msgpack.Encoder().encode
# These decode the `state` column of the working tables.
decode_job = msgpack.Decoder(Job).decode
decode_run = msgpack.Decoder(Run).decode
decode_tenant = msgpack.Decoder(Tenant).decode
decode_calendar = msgpack.Decoder(NamedCalendar).decode
decode_throttle = msgpack.Decoder(Throttle).decode

# The stored names of the events that hold a job's payload.
DEFINING_TOPICS = [name for kind, name in STORED_NAMES.items() if issubclass(kind, JobDefined)]
_EVENT_CLASSES = {name: event_class for event_class, name in STORED_NAMES.items()}


class _MessagePack(Transcoder):
    def encode(self, obj: Any) -> bytes:
        return encode(obj)

    def decode(self, data: bytes, into: Any = Any) -> Any:
        return msgpack.decode(data, type=into)


_TRANSCODER = _MessagePack()


def decode(topic: str, state: bytes) -> Event:
    """Decodes an event, given its stored name. Raises `KeyError` or `DecodeError` if it cannot."""
    event: Event = _TRANSCODER.decode(state, _EVENT_CLASSES[topic])
    return event


@dataclass(frozen=True)
class OwnedEvent(StoredEvent):
    """A stored event with the tenant that owns it, which the table `events` has a column for."""

    originator_id: str
    tenant: str


class EventMapper(Mapper[str]):
    """Converts between events and rows for the `eventsourcing` library.

    The library's own mapper stores a class's import path, which a rename would break. It also needs
    events that have a `__dict__`, and is slower (benchmarks/libraries/events.py).
    """

    def __init__(self) -> None:
        super().__init__(_TRANSCODER)

    def to_stored_event(self, domain_event: Any) -> OwnedEvent:
        return OwnedEvent(
            domain_event.originator_id,
            domain_event.originator_version,
            STORED_NAMES[type(domain_event)],
            self.transcoder.encode(domain_event),
            tenant_of(domain_event),
        )

    def to_domain_event(self, stored_event: StoredEvent) -> Event:
        try:
            return decode(stored_event.topic, stored_event.state)
        except (DecodeError, KeyError) as error:
            raise MapperDeserialisationError(
                f"version {stored_event.originator_version} of the stream"
                f" {stored_event.originator_id} ({stored_event.topic}) cannot be read: {error!r}"
            ) from error
