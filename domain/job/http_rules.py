"""The rules for an HTTP target: which URLs and headers are valid, and what the request body is."""

import re
from collections.abc import Iterator
from typing import get_args
from urllib.parse import SplitResult, quote, urlsplit

import idna
import msgspec
from msgspec import Struct

from domain.errors import Invalid
from domain.job.definition import NO_PAYLOAD, Payload
from domain.job.target import MASK, HttpTarget, Method

METHODS = get_args(Method)
URL_LIMIT = 4096
HEADER_COUNT_LIMIT = 64
HEADER_NAME_LIMIT = 128
HEADERS_SIZE_LIMIT = 16 * 1024

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"[a-z0-9_.-]{1,254}")
_IPV6 = re.compile(r"[0-9a-f.]*:[0-9a-f:.]+")
_NOT_IN_URL = re.compile(r"[\x00-\x20\x7f\ud800-\udfff]")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_NOT_IN_HEADER_VALUE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_RESERVED_HEADER = re.compile(
    r"host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect"
    r"|idempotency-key|webhook-(id|timestamp|signature)|tickwell-.*",
    re.IGNORECASE,
)


class Origin(Struct, frozen=True, gc=False):
    """The scheme, host and port of a URL. `host` is ASCII, and an IPv6 address has no brackets."""

    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        """The value of the `Host` header for this origin."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


def check_http_target(target: HttpTarget, payload: Payload, field: str) -> None:
    """Raises the first of `http_target_faults`, if there is any."""
    for fault in http_target_faults(target, payload, field):
        raise fault


def http_target_faults(target: HttpTarget, payload: Payload, field: str) -> Iterator[Invalid]:
    """Yields each reason why the request cannot be sent. `field` is the target's dotted path.

    A masked `Content-Type` says nothing about the payload, so check again once it is unmasked.
    """
    try:
        split_url(target.url, f"{field}.url")
    except Invalid as fault:
        yield fault
    if target.method not in METHODS:
        yield Invalid(
            f"{field}.method",
            f"{target.method[:40]!r} is not a method: write one of {', '.join(METHODS)}",
        )
    yield from _header_faults(target.headers, f"{field}.headers")
    if _content_type(target) != MASK:
        try:
            body_of(target, payload)
        except Invalid as fault:
            yield fault


def split_url(url: str, field: str = "url") -> tuple[Origin, str]:
    """Returns a URL's origin, and its percent-encoded path with the query.

    Raises Invalid for a URL that cannot be called. No message quotes the URL, which may hold a key.
    """
    if len(url) > URL_LIMIT:
        raise Invalid(field, f"the URL has {len(url):,} characters; the limit is {URL_LIMIT:,}")
    if found := _NOT_IN_URL.search(url):
        raise Invalid(
            field,
            f"the URL has {found[0]!a} at character {found.start() + 1}:"
            " remove it or percent-encode it (a space is %20)",
        )
    try:
        parts = urlsplit(url)
        host = _ascii_host(parts)
        port = parts.port
    except ValueError:
        raise _bad_authority(field) from None
    if parts.scheme not in _DEFAULT_PORTS:
        raise Invalid(field, "the URL must start with https:// or http://")
    if "@" in parts.netloc:
        raise Invalid(
            field,
            "the URL has a user name or password in it, which anyone who reads the job would see:"
            " put an Authorization header in `headers`, whose values are kept secret",
        )
    if port == 0 or not (_HOST_NAME.fullmatch(host) or _IPV6.fullmatch(host)):
        raise _bad_authority(field)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    origin = Origin(parts.scheme, host, port or _DEFAULT_PORTS[parts.scheme])
    return origin, quote(path, safe="%/?:@!$&'()*+,;=[]")


def body_of(target: HttpTarget, payload: Payload) -> bytes:
    """Returns the request body: the payload's JSON text or, under another type, its string value.

    Raises Invalid if `Content-Type` is not JSON and the payload is not a string.
    """
    if payload == NO_PAYLOAD:
        return b""
    content_type = _content_type(target)
    if content_type is None or content_type.partition(";")[0].strip().lower() == "application/json":
        return payload
    try:
        return msgspec.json.decode(payload, type=str).encode()
    except (msgspec.DecodeError, UnicodeError):
        raise Invalid(
            "payload",
            "with a Content-Type other than application/json the payload must be a string of"
            " valid Unicode, which is sent as it is: write one, or remove that header",
        ) from None


def _ascii_host(parts: SplitResult) -> str:
    """Encodes the host by IDNA 2008. Python's codec follows IDNA 2003, where faß.de is fass.de."""
    host = parts.hostname or ""
    if not host.isascii():
        # `hostname` will not do: it is in lower case, and Python lowers a final Σ unlike IDNA.
        written = parts.netloc.rpartition("@")[2].partition(":")[0]
        labels = idna.uts46_remap(written, std3_rules=False).split(".")
        host = ".".join(map(_ascii_label, labels))
    # On ASCII, the codec only checks the lengths of the labels.
    return host.encode("idna").decode()


def _ascii_label(label: str) -> str:
    if label.isascii():
        return label
    try:
        return idna.alabel(label).decode()
    except idna.IDNAError:
        # Names with symbols, such as emoji, are in use although IDNA 2008 has none. They are safe
        # as long as the older rules change no character.
        encoded = label.encode("idna")
        if encoded.decode("idna") != label:
            raise
        return encoded.decode()


def _content_type(target: HttpTarget) -> str | None:
    for name, value in target.headers.items():
        if name.lower() == "content-type":
            return value
    return None


def _bad_authority(field: str) -> Invalid:
    return Invalid(
        field,
        "the URL has no valid host, or a port outside 1 to 65535:"
        " write it like https://example.com:8443/path",
    )


def _header_faults(headers: dict[str, str], field: str) -> Iterator[Invalid]:
    if len(headers) > HEADER_COUNT_LIMIT:
        yield Invalid(field, f"there are {len(headers)} headers; the limit is {HEADER_COUNT_LIMIT}")
        return
    seen = set()
    for name, value in headers.items():
        if len(name) > HEADER_NAME_LIMIT or not _HEADER_NAME.fullmatch(name):
            yield Invalid(
                field,
                f"{name[:40]!a} is not a header name: write up to {HEADER_NAME_LIMIT} letters,"
                " digits and '-', with no space or colon",
            )
        elif _RESERVED_HEADER.fullmatch(name):
            yield Invalid(f"{field}.{name}", f"{name} is Tickwell's to set: leave it out")
        elif name.lower() in seen:
            yield Invalid(
                f"{field}.{name}",
                f"{name} is there twice, as letter case does not count: join the values with ', '",
            )
        elif found := _NOT_IN_HEADER_VALUE.search(value):
            yield Invalid(
                f"{field}.{name}",
                f"the value of {name} has a line break or another character that a header cannot"
                f" carry, at character {found.start() + 1}: remove it",
            )
        seen.add(name.lower())
    size = sum(len(name) + len(value.encode(errors="replace")) for name, value in headers.items())
    if size > HEADERS_SIZE_LIMIT:
        yield Invalid(
            field, f"the headers take {size:,} bytes; the limit is {HEADERS_SIZE_LIMIT:,}"
        )
