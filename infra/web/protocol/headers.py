"""Reads the request headers of a write: preconditions, the idempotency key and trace context."""

import re
from typing import Literal

from falcon.asgi import Request

from commands.requests import Precondition
from domain.errors import Invalid
from domain.job.lifecycle import Draft
from domain.job.validation import VALID_IDEMPOTENCY_KEY
from domain.request_key import RequestKey
from infra.web.protocol.route import ApiRequest, Route

# Each of these is a value for `Route.headers`: a header, and its text in the OpenAPI document.
IF_MATCH = {"If-Match": "The job's `ETag`: do this only if the job has not changed since."}
IF_NONE_MATCH = {"If-None-Match": "`*`: do this only if there is no such job."}
IDEMPOTENCY_KEY = {"Idempotency-Key": "Makes a repeat of this request harmless."}
KEY_NOT_NEEDED = {"Idempotency-Key": "Not needed: a repeat of this request is always harmless."}
TRACEPARENT = {"traceparent": "A W3C trace context, which goes with a triggered or one-off run."}

# A caller relies on these headers, so a route that does not support one rejects the request. A
# read can ignore the last two, because it is safe to repeat and to answer in full.
_ON_READS = ("If-Match", "If-Unmodified-Since")
_ON_WRITES = (*_ON_READS, "If-None-Match", "Idempotency-Key")
# A weak ETag is accepted too, because a proxy that compresses a response weakens its ETag.
_TAG = re.compile(r'\s*(?:W/)?"?([0-9]{1,18})"?\s*')
_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
)


def reject_unsupported(route: Route, request: Request) -> None:
    """Raises Invalid for a precondition or idempotency key that the route would not act on."""
    for name in _ON_READS if route.method == "GET" else _ON_WRITES:
        if name not in route.headers and request.get_header(name) is not None:
            raise Invalid(name, "this route does not honour this header; leave it out")


def entity_tag(version: int) -> str:
    return f'"{version}"'


def versions(header: str) -> frozenset[int] | Literal["*"]:
    """Returns the job versions in a list of ETags. An ETag of any other form is left out."""
    if header.strip() == "*":
        return "*"
    return frozenset(int(tag[1]) for part in header.split(",") if (tag := _TAG.fullmatch(part)))


def precondition(request: Request) -> Precondition:
    if_match, if_none_match = request.get_header("If-Match"), request.get_header("If-None-Match")
    if if_none_match is not None and versions(if_none_match) != "*":
        raise Invalid("If-None-Match", "a write takes only * here; for a version, use If-Match")
    return Precondition(None if if_match is None else versions(if_match), if_none_match is not None)


def idempotency_key(request: Request, in_body: str | None = None) -> str | None:
    """Returns the key in the header, or else `in_body`. Raises Invalid if the two differ."""
    header = request.get_header("Idempotency-Key")
    if header is None:
        return in_body
    # falcon decodes headers as Latin-1, but the same key in a body would be UTF-8.
    key = header.encode("latin-1").decode(errors="backslashreplace")
    if message := VALID_IDEMPOTENCY_KEY.fault(key):
        raise Invalid("Idempotency-Key", message)
    if in_body not in (None, key):
        raise Invalid(
            "idempotency_key", "it differs from the Idempotency-Key header; send just one"
        )
    return key


def traceparent(request: Request) -> str | None:
    """Returns the request's trace context. A malformed one is ignored, as its standard says."""
    header = request.get_header("traceparent")
    return header if header and _TRACEPARENT.fullmatch(header) else None


def request_key(request: ApiRequest) -> RequestKey | None:
    """Returns the request's idempotency key with a digest of its body, or None if it has no key.

    The key is scoped to the method and the path, so one key can serve several jobs or commands.
    """
    key = idempotency_key(request.http)
    if key is None:
        return None
    try:
        scope = (request.http.method, request.http.uri_template, request.path)
        return RequestKey.of(key, scope, request.body)
    except RecursionError:
        raise Invalid("", "the JSON is nested too deep; flatten it") from None


def put_key(key: str | None, tenant: str, job_id: str, draft: Draft) -> RequestKey | None:
    """Returns the request key of a job's PUT, alone or in a batch. It is scoped to the tenant."""
    return None if key is None else RequestKey.of(key, ("PUT", tenant), (job_id, draft))
