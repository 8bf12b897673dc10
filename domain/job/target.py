"""The types of target that a job's attempts can go to, and the handling of their secrets.

A new type is a struct here, listed in `Target` and `TargetType`. The API's schema for it is derived
from its declared fields (see `fields.py`). `infra/targets/` does the sending.
"""

from typing import Annotated, Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from domain.constraints import VALID_NAME, Length, MapOf
from domain.errors import Invalid
from domain.job.fields import Masked, Public
from domain.job.urls import MASK as MASK
from domain.job.urls import has_mask, keys_in, masked_url

Method: TypeAlias = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_AwaitReport: TypeAlias = Annotated[
    bool, Public("Acceptance leaves the attempt running until its token is reported.")
]


def masked_headers(headers: dict[str, str]) -> dict[str, str]:
    """Returns the headers with every value replaced by the mask."""
    return dict.fromkeys(headers, MASK)


class HttpTarget(Struct, frozen=True, array_like=True, gc=False, tag="http"):
    """A webhook: each attempt is one HTTP request. `http_rules.py` checks its URL and headers."""

    url: Annotated[
        str,
        Masked(
            'Lists and history show its query values and long path parts as "***".',
            Length(),
            example="https://example.com/nightly",
            mask=masked_url,
        ),
    ]
    method: Annotated[Method, Public()] = "POST"
    headers: Annotated[
        dict[str, str],
        Masked(
            'Values read back as "***". Sending that keeps the stored one.',
            MapOf(),
            mask=masked_headers,
        ),
    ] = {}
    await_report: _AwaitReport = False

    @property
    def address(self) -> str:
        return self.url

    def __repr__(self) -> str:
        # The URL and header values are left out, because a traceback or a log line may show this.
        return f"HttpTarget({self.method}, headers={list(self.headers)})"


class QueueTarget(Struct, frozen=True, array_like=True, gc=False, tag="queue"):
    """A named queue, from which the tenant's workers lease runs."""

    queue: Annotated[str, Public(constraint=VALID_NAME)]

    @property
    def address(self) -> str:
        return self.queue


class KafkaTarget(Struct, frozen=True, array_like=True, gc=False, tag="kafka"):
    """One of the tenant's Kafka topics: each attempt writes one record."""

    topic: Annotated[str, Public("Written as `tickwell.out.{tenant}.{topic}`.", VALID_NAME)]
    await_report: _AwaitReport = False

    @property
    def address(self) -> str:
        return self.topic


# Every type has an `address`: the one text that says where its attempts go, for analysts' queries.
Target: TypeAlias = HttpTarget | QueueTarget | KafkaTarget
# The structs' tags, in the same order. They are stored, and are the API's `type`.
TargetType: TypeAlias = Literal["http", "queue", "kafka"]

TARGET_TYPES: dict[type[Target], TargetType] = dict(
    zip(get_args(Target), get_args(TargetType), strict=True)
)


def type_of(target: Target) -> TargetType:
    return TARGET_TYPES[type(target)]


def masked_changes(before: Target | None, after: Target | None, field: str) -> set[str]:
    """Returns the fields in which two targets differ in a masked part, such as a header's value.

    The read side cannot see such a difference, so the job records these names for its list of
    changes. `field` is the target's dotted path.
    """
    if not (isinstance(before, HttpTarget) and isinstance(after, HttpTarget)):
        return set()
    changed = {f"{field}.url"} if keys_in(before.url) != keys_in(after.url) else set()
    values = {name.lower(): value for name, value in before.headers.items()}
    if any(values.get(name.lower(), value) != value for name, value in after.headers.items()):
        changed.add("headers")
    return changed


def unmask(target: Target, stored: Target | None, field: str) -> Target:
    """Returns the target with each masked header value replaced by the stored one.

    Raises Invalid for a masked URL, and for a masked value that is not stored or that would now go
    to another origin. `field` is the target's dotted path.
    """
    if not isinstance(target, HttpTarget):
        return target
    # The first release accepted URLs that contain the mask. Such a job can still be edited.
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
