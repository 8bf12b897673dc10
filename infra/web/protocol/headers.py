"""The request headers that make a write safe: preconditions and the idempotency key."""

import re
from typing import Literal

from falcon.asgi import Request
from marshmallow import ValidationError

from commands.requests import Precondition
from domain.errors import Invalid
from domain.job.lifecycle import Draft
from domain.request_key import RequestKey
from infra.web.protocol.route import ApiRequest, Route
from infra.web.schemas.fields import Text

LONGEST_KEY = 255

IF_MATCH = {"If-Match": "The job's `ETag`: do this only if the job has not changed since."}
IF_NONE_MATCH = {"If-None-Match": "`*`: do this only if there is no such job."}
IDEMPOTENCY_KEY = {"Idempotency-Key": "Makes a repeat of this request harmless."}

KEY_NOT_NEEDED = {"Idempotency-Key": "Not needed: a repeat of this request is always harmless."}

# A caller relies on these, so a route that does not honour one must not act. A read may always
# be repeated, and may always be answered in full.
_ON_READS = ("If-Match", "If-Unmodified-Since")
_ON_WRITES = (*_ON_READS, "If-None-Match", "Idempotency-Key")
# A weak tag counts, since proxies that compress turn ours into one.
_TAG = re.compile(r'\s*(?:W/)?"?([0-9]{1,18})"?\s*')
_KEY = Text(least=1, most=LONGEST_KEY)


def refuse_unhonoured(route: Route, request: Request) -> None:
    for name in _ON_READS if route.method == "GET" else _ON_WRITES:
        if name not in route.headers and request.get_header(name) is not None:
            raise Invalid(name, "this route does not honour this header; leave it out")


def entity_tag(version: int) -> str:
    return f'"{version}"'


def versions(header: str) -> frozenset[int] | Literal["*"]:
    """A tag that is not one of ours matches no version."""
    if header.strip() == "*":
        return "*"
    return frozenset(int(tag[1]) for part in header.split(",") if (tag := _TAG.fullmatch(part)))


def precondition(request: Request) -> Precondition:
    if_match, if_none_match = request.get_header("If-Match"), request.get_header("If-None-Match")
    if if_none_match is not None and versions(if_none_match) != "*":
        raise Invalid("If-None-Match", "a write takes only * here; for a version, use If-Match")
    return Precondition(None if if_match is None else versions(if_match), if_none_match is not None)


def idempotency_key(request: Request, in_body: str | None = None) -> str | None:
    header = request.get_header("Idempotency-Key")
    if header is None:
        return in_body
    try:
        # Headers are read as Latin-1, and the same key in a body is UTF-8.
        key = _KEY.deserialize(header.encode("latin-1").decode(errors="backslashreplace"))
    except ValidationError as error:
        raise ValidationError({"Idempotency-Key": error.messages}) from None
    if in_body not in (None, key):
        raise Invalid(
            "idempotency_key", "it differs from the Idempotency-Key header; send just one"
        )
    return key


def request_key(call: ApiRequest) -> RequestKey | None:
    """A key belongs to its method and path, so one key can serve several jobs or commands."""
    key = idempotency_key(call.request)
    if key is None:
        return None
    try:
        scope = (call.request.method, call.request.uri_template, call.path)
        return RequestKey.of(key, scope, call.body)
    except RecursionError:
        raise Invalid("", "the JSON is nested too deep; flatten it") from None


def put_key(key: str | None, tenant: str, job_id: str, draft: Draft) -> RequestKey | None:
    """For a job that is put, alone or in a batch. Such a key belongs to the tenant."""
    return None if key is None else RequestKey.of(key, ("PUT", tenant), (job_id, draft))
