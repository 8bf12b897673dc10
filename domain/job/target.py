"""Where a job's attempts go."""

from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import Invalid
from domain.job.urls import MASK as MASK
from domain.job.urls import has_mask, keys_in, masked_url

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


def masked(target: Target) -> Target:
    """The target as history shows it."""
    if not isinstance(target, HttpTarget):
        return target
    return replace(target, url=masked_url(target.url), headers=dict.fromkeys(target.headers, MASK))


def masked_changes(before: Target | None, after: Target | None, field: str) -> set[str]:
    """The fields that differ in a part that `masked` hides, as a job's changes name them."""
    if not (isinstance(before, HttpTarget) and isinstance(after, HttpTarget)):
        return set()
    changed = {f"{field}.url"} if keys_in(before.url) != keys_in(after.url) else set()
    values = {name.lower(): value for name, value in before.headers.items()}
    if any(values.get(name.lower(), value) != value for name, value in after.headers.items()):
        changed.add("headers")
    return changed


def unmask(target: Target, stored: Target | None, field: str) -> Target:
    """Put the stored header values back where `target` has the mask, and refuse a masked URL."""
    if not isinstance(target, HttpTarget):
        return target
    # The first release took such URLs, and a job that has one can still be edited.
    if has_mask(target.url) and not (isinstance(stored, HttpTarget) and stored.url == target.url):
        raise Invalid(
            f"{field}.url",
            f'the URL has "{MASK}" where lists and history hide a key: send the whole URL, which'
            " GET of the job gives, or write %2A for an asterisk that is meant",
        )
    if MASK not in target.headers.values():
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
