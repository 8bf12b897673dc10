"""Where a job's attempts go."""

from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from domain.refusals import Invalid

MASK = "***"

TargetType: TypeAlias = Literal["http", "queue", "kafka"]


class HttpTarget(Struct, frozen=True, array_like=True, gc=False, tag="http"):
    url: str
    method: str = "POST"
    headers: dict[str, str] = {}
    await_report: bool = False

    def __repr__(self) -> str:
        # Header values are secrets, and a traceback or a log line may show this.
        return f"HttpTarget({self.method}, headers={list(self.headers)})"


class QueueTarget(Struct, frozen=True, array_like=True, gc=False, tag="queue"):
    queue: str


class KafkaTarget(Struct, frozen=True, array_like=True, gc=False, tag="kafka"):
    topic: str
    await_report: bool = False


Target: TypeAlias = HttpTarget | QueueTarget | KafkaTarget

_TYPES: dict[type[Target], TargetType] = {
    HttpTarget: "http",
    QueueTarget: "queue",
    KafkaTarget: "kafka",
}


def type_of(target: Target) -> TargetType:
    return _TYPES[type(target)]


def unmask(target: Target, stored: Target | None, field: str) -> Target:
    """Put the stored header values back where `target` has the mask."""
    if not isinstance(target, HttpTarget) or MASK not in target.headers.values():
        return target
    known = stored if isinstance(stored, HttpTarget) else HttpTarget(target.url)
    secrets = {name.lower(): value for name, value in known.headers.items()}
    headers = dict(target.headers)
    for name in [name for name, value in headers.items() if value == MASK]:
        if name.lower() not in secrets:
            raise Invalid(
                f"{field}.headers.{name}",
                f'"{MASK}" keeps a stored value, but none is stored for {name}; send the value',
            )
        if _origin(target.url) != _origin(known.url):
            raise Invalid(
                f"{field}.headers.{name}",
                f"the URL's origin changed, so the stored {name} is not kept; send the value again",
            )
        headers[name] = secrets[name.lower()]
    return replace(target, headers=headers)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
