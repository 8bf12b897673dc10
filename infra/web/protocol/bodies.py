"""Reading a request's body as JSON, whatever its `Content-Type` says."""

import asyncio
import codecs
import re
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from falcon.asgi import Request

from commands.fairness.shares import TooBusy
from domain.errors import Invalid
from infra.web.access.admission import Ticket
from infra.web.protocol.problems import TooLarge, Unreadable
from infra.web.protocol.route import MIB, Route
from infra.web.schemas.base import Query, instance
from infra.web.schemas.fields import shown

LARGEST_PAYLOAD = 256 * 1024
DEEPEST_PAYLOAD = 100
# A body of up to this many bytes is read without waiting for a turn.
_SMALL_BODY = 16 * 1024
_SECONDS_TO_SEND = 60

T = TypeVar("T")

_ANY = msgspec.json.Decoder()
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ESCAPE = re.compile(rb"\\.")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


async def read_body(request: Request, limit: int, ticket: Ticket) -> bytes:
    """With no byte-order mark. An empty body is an empty object."""
    body = await request.stream.read(_SMALL_BODY + 1)
    if len(body) > _SMALL_BODY:
        try:
            body = await _read_large(request, body, limit, ticket)
        except (TooBusy, TooLarge):
            ticket.release_body()
            await discard(request)
            raise
    if len(body) < (request.content_length or 0):
        raise Unreadable("the body ended before its Content-Length; send the request again")
    body = body.removeprefix(codecs.BOM_UTF8)
    return b"{}" if not body or body.isspace() else body


async def _read_large(request: Request, start: bytes, limit: int, ticket: Ticket) -> bytes:
    size = request.content_length or limit
    if size <= limit:
        await ticket.reserve_body(size)
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                body = start + await request.stream.read(limit + 1 - len(start))
        except TimeoutError:
            raise Unreadable(
                f"the body took over {_SECONDS_TO_SEND} seconds to arrive; send less at a time"
            ) from None
        if len(body) <= limit:
            return body
    raise TooLarge("", f"the body is over this route's limit of {limit // MIB} MiB; send less")


def refuse_fields(text: bytes, route: Route) -> None:
    """For a route that takes no body. An empty object or `null` asks for nothing, and passes."""
    body: object = decode(text)
    if body is None or body == {}:
        return
    if not isinstance(body, dict):
        raise Invalid("", "this route takes no body; send none")
    name = next(iter(body))[:80]
    parameters = instance(route.query or Query).load_fields
    in_query = name in {field.data_key or key for key, field in parameters.items()}
    advice = f"put it in the URL, as ?{name}=…" if in_query else "leave it out"
    raise Invalid(name, f"{shown(name)} is not known here, as this route takes no body; {advice}")


async def discard(request: Request) -> None:
    # Most clients read nothing until they have sent all, and would see a reset, not the refusal.
    for _ in range(1024):
        if not await request.stream.read(MIB // 16):
            return


def decode(text: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[T] = _ANY) -> T:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise Invalid("", f"the JSON is not what this route takes: {error}") from None
    except msgspec.DecodeError as error:
        raise Unreadable(f"{error}; send one JSON object, in UTF-8") from None
    except UnicodeDecodeError:
        raise Unreadable("the body is not UTF-8; save it in that encoding") from None
    except RecursionError:
        raise Invalid("", f"the JSON is nested over {DEEPEST_PAYLOAD} levels deep") from None


def decode_keeping(text: bytes | msgspec.Raw, name: str) -> dict[str, Any]:
    """An object whose member `name` is left as the bytes that were sent, in a `Raw`."""
    try:
        members = decode(text, _MEMBERS)
    except Invalid:
        raise Invalid("", f"{shown(decode(text))} is not an object; write it in {{ }}") from None
    return {key: raw if key == name else decode(raw) for key, raw in members.items()}


def checked_payload(raw: msgspec.Raw) -> bytes:
    if len(raw) > LARGEST_PAYLOAD:
        raise TooLarge(
            "payload",
            f"{len(raw):,} bytes is over the limit of {LARGEST_PAYLOAD // 1024} KiB;"
            " store the data elsewhere and send a reference to it",
        )
    payload = bytes(raw)
    try:
        payload.decode()
    except UnicodeDecodeError:
        raise Unreadable("the payload is not UTF-8; save it in that encoding") from None
    if payload.count(b"[") + payload.count(b"{") > DEEPEST_PAYLOAD < _depth(payload):
        raise Invalid("payload", f"it is nested over {DEEPEST_PAYLOAD} levels deep; flatten it")
    return payload


def _depth(json: bytes) -> int:
    outside_strings = b"".join(_ESCAPE.sub(b"", json).split(b'"')[::2])
    steps = memoryview(outside_strings.translate(_STEPS, _NOT_BRACKETS)).cast("b")
    return max(accumulate(steps), default=0)
