"""Events and states as they are stored: MessagePack arrays, under stable names."""

from typing import Any

from eventsourcing.persistence import Mapper, StoredEvent
from msgspec import msgpack

from domain.events import STORED_NAMES, Event
from domain.job.job import Job
from domain.run.run import Run
from domain.tenant import Tenant
from domain.throttle import Throttle

encode = msgpack.Encoder().encode
decode_job = msgpack.Decoder(Job).decode
decode_run = msgpack.Decoder(Run).decode
decode_tenant = msgpack.Decoder(Tenant).decode
decode_throttle = msgpack.Decoder(Throttle).decode

_DECODERS = {name: msgpack.Decoder(kind).decode for kind, name in STORED_NAMES.items()}


def decode(topic: str, state: bytes) -> Event:
    return _DECODERS[topic](state)


class EventMapper(Mapper[str]):
    """The library's own mapper costs as much for one event as a whole run may."""

    def __init__(self) -> None:
        pass

    def to_stored_event(self, domain_event: Any) -> StoredEvent:
        return StoredEvent(
            domain_event.originator_id,
            domain_event.originator_version,
            STORED_NAMES[type(domain_event)],
            encode(domain_event),
        )

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        return decode(stored_event.topic, stored_event.state)
