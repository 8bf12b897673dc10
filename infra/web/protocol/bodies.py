"""Reads a request's body and decodes it as JSON, whatever its `Content-Type` says."""

import asyncio
import codecs
from typing import Any, TypeVar

import msgspec
from falcon.asgi import Request

from commands.fairness.shares import TooBusy
from domain.constraints import show_value
from domain.errors import Invalid, TooLarge
from domain.job.validation import MAX_PAYLOAD_DEPTH
from infra.web.protocol.admission import Ticket
from infra.web.protocol.problems import Unreadable
from infra.web.protocol.route import MIB, Route
from infra.web.protocol.schema import Query, instance

# A body of up to this many bytes is read at once. A larger one first reserves memory.
_SMALL_BODY_BYTES = 16 * 1024
_UPLOAD_TIMEOUT_SECONDS = 60

T = TypeVar("T")

_ANY = msgspec.json.Decoder()
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


async def read_body(request: Request, limit: int, ticket: Ticket) -> bytes:
    """Returns the body without a byte-order mark, or `{}` if it is empty.

    Raises TooLarge if it has more than `limit` bytes, and TooBusy if too many of the tenant's large
    bodies are already waiting for memory.
    """
    body = await request.stream.read(_SMALL_BODY_BYTES + 1)
    if len(body) > _SMALL_BODY_BYTES:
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
            async with asyncio.timeout(_UPLOAD_TIMEOUT_SECONDS):
                body = start + await request.stream.read(limit + 1 - len(start))
        except TimeoutError:
            raise Unreadable(
                f"the body took over {_UPLOAD_TIMEOUT_SECONDS} seconds to arrive;"
                " send less at a time"
            ) from None
        if len(body) <= limit:
            return body
    raise TooLarge("", f"the body is over this route's limit of {limit // MIB} MiB; send less")


def reject_fields(text: bytes, route: Route) -> None:
    """Raises Invalid if a route that takes no body was sent one. `{}` and `null` are allowed."""
    body: object = decode(text)
    if body is None or body == {}:
        return
    if not isinstance(body, dict):
        raise Invalid("", "this route takes no body; send none")
    name = next(iter(body))[:80]
    parameters = instance(route.query or Query).load_fields
    in_query = name in {field.data_key or key for key, field in parameters.items()}
    advice = f"put it in the URL, as ?{name}=…" if in_query else "leave it out"
    raise Invalid(
        name, f"{show_value(name)} is not known here, as this route takes no body; {advice}"
    )


async def discard(request: Request) -> None:
    """Reads and drops up to 64 MiB of a rejected request's body.

    Most clients read no response until they have sent the whole body. Without this they would see
    a connection reset instead of the error.
    """
    for _ in range(1024):
        if not await request.stream.read(MIB // 16):
            return


def decode(text: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[T] = _ANY) -> T:
    """Decodes JSON, and raises the API's errors in place of msgspec's."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise Invalid("", f"the JSON is not what this route takes: {error}") from None
    except msgspec.DecodeError as error:
        raise Unreadable(f"{error}; send one JSON object, in UTF-8") from None
    except UnicodeDecodeError:
        raise Unreadable("the body is not UTF-8; save it in that encoding") from None
    except RecursionError:
        raise Invalid("", f"the JSON is nested over {MAX_PAYLOAD_DEPTH} levels deep") from None


def decode_optional(text: bytes) -> dict[str, Any]:
    """Decodes a body whose members are all optional, so `null` is taken for `{}`.

    A member `payload` is left as the bytes that were sent.
    """
    return {} if text.strip() == b"null" else decode_keeping(text, "payload")


def decode_keeping(text: bytes | msgspec.Raw, name: str) -> dict[str, Any]:
    """Decodes a JSON object, but leaves its member `name` as the bytes that were sent."""
    try:
        members = decode(text, _MEMBERS)
    except Invalid:
        raise Invalid(
            "", f"{show_value(decode(text))} is not an object; write it in {{ }}"
        ) from None
    return {key: raw if key == name else decode(raw) for key, raw in members.items()}
