"""Errors as RFC 9457 problems. A `type` is public, and never changes."""

import logging
import time
from functools import lru_cache
from typing import Any

from marshmallow import ValidationError

from domain.errors import Invalid, RequestError, StoreFailure
from infra.web.protocol.route import ApiResponse
from infra.web.schemas.base import Schema, faults
from infra.web.schemas.fields import Inner, Items, Text, Whole

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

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
    cause = "unreadable"


class Unauthenticated(RequestError):
    cause = "unauthenticated"


class Forbidden(RequestError):
    cause = "forbidden"


class NoRoute(RequestError):
    cause = "no-route"


class RoleMissing(RequestError):
    cause = "role-missing"


class WrongMethod(RequestError):
    cause = "wrong-method"


class TooLarge(Invalid):
    cause = "too-large"


class FaultSchema(Schema):
    field = Text("A dotted path, such as `schedule.cron`.", required=True)
    message = Text(required=True)


class ProblemSchema(Schema):
    type = Text("`urn:tickwell:problem:` and a stable name for the cause.", required=True)
    title = Text(required=True)
    status = Whole(required=True)
    detail = Text("What is wrong, and what to do instead.", required=True)
    errors = Items(Inner(FaultSchema), "Present where fields are at fault.")


def problem(error: RequestError | ValidationError) -> dict[str, Any]:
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
    """An outage fails every request alike, and must not flood the log."""
    log.warning("%s", message)


def answer_to(error: RequestError | ValidationError) -> ApiResponse:
    body = problem(error)
    return ApiResponse(body, body["status"], dict(_HEADERS.get(body["status"], {})), MEDIA_TYPE)
