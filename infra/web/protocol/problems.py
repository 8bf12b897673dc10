"""Turns errors into RFC 9457 problems. A problem's `type` is public, and never changes."""

import logging
import time
from functools import lru_cache
from typing import Any

from marshmallow import ValidationError

from domain.errors import Invalid, RequestError, StoreFailure
from infra.web.protocol.fields import Integer, Items, Nested, Text
from infra.web.protocol.route import ApiResponse
from infra.web.protocol.schema import Schema, faults

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

# The HTTP status and the problem's title for each `RequestError.cause`.
CAUSES = {
    "unreadable": (400, "The request cannot be read"),
    "unauthenticated": (401, "A valid token is needed"),
    "forbidden": (403, "The caller may not do this"),
    "not-found": (404, "There is no such thing"),
    "no-route": (404, "There is no such route"),
    "role-missing": (421, "This node does not serve the route"),
    "wrong-method": (405, "The route does not take this method"),
    "wrong-state": (409, "This cannot be done in the present state"),
    "idempotency-key-reused": (409, "The idempotency key was used for another request"),
    "precondition-failed": (412, "The precondition does not hold"),
    "too-large": (413, "The request is too large"),
    "invalid": (422, "The request is invalid"),
    "too-many-requests": (429, "Too many requests are waiting"),
    "internal": (500, "The server failed"),
    "unavailable": (503, "Try again shortly"),
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Unreadable(RequestError):
    """The request is not valid HTTP, or its body is not valid JSON in UTF-8."""

    cause = "unreadable"


class Unauthenticated(RequestError):
    """The request has no access token, or one that is not valid."""

    cause = "unauthenticated"


class Forbidden(RequestError):
    """The caller's access token, or the place that it calls from, does not allow the request."""

    cause = "forbidden"


class NoRoute(RequestError):
    """No route has the request's path."""

    cause = "no-route"


class RoleMissing(RequestError):
    """The route exists, but this node does not have the role that serves it."""

    cause = "role-missing"


class WrongMethod(RequestError):
    """The path exists, but does not take the request's HTTP method."""

    cause = "wrong-method"


class FaultSchema(Schema):
    field = Text("A dotted path, such as `schedule.cron`.", required=True)
    message = Text(required=True)


class ProblemSchema(Schema):
    type = Text("`urn:tickwell:problem:` and a stable name for the cause.", required=True)
    title = Text(required=True)
    status = Integer(required=True)
    detail = Text("What is wrong, and what to do instead.", required=True)
    errors = Items(Nested(FaultSchema), "Present where fields are at fault.")


def problem(error: RequestError | ValidationError) -> dict[str, Any]:
    """Returns the problem's JSON body. A store's own error text is logged, and never sent."""
    if isinstance(error, ValidationError):
        cause, found = Invalid.cause, faults(error)
    elif isinstance(error, StoreFailure):
        _log_once(str(error), minute=time.monotonic() // 60)
        cause, found = error.cause, [("", error.summary)]
    else:
        cause, found = error.cause, [(getattr(error, "field", ""), str(error))]
    status, title = CAUSES[cause]
    body = {
        "type": f"urn:tickwell:problem:{cause}",
        "title": title,
        "status": status,
        "detail": "\n".join(f"{field}: {text}" if field else text for field, text in found),
    }
    if errors := [{"field": field, "message": text} for field, text in found if field]:
        body["errors"] = errors
    return body


@lru_cache(maxsize=64)
def _log_once(message: str, minute: float) -> None:
    """Logs each message once a minute, since an outage fails every request with the same one."""
    log.warning("%s", message)


def error_response(error: RequestError | ValidationError) -> ApiResponse:
    body = problem(error)
    return ApiResponse(body, body["status"], dict(_HEADERS.get(body["status"], {})), MEDIA_TYPE)
