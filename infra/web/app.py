"""The falcon application. It authorizes, admits and loads each request, then calls its handler."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import falcon
import falcon.asgi
import msgspec
from marshmallow import ValidationError

from commands.fairness.shares import TooBusy
from commands.requests import Internal
from domain.constraints import show_value
from domain.errors import RequestError
from infra import metrics
from infra.web.access.scopes import Access
from infra.web.backends import Backends
from infra.web.protocol.admission import Admission, Ticket
from infra.web.protocol.bodies import decode, discard, read_body, reject_fields
from infra.web.protocol.headers import reject_unsupported
from infra.web.protocol.paths import checked_path
from infra.web.protocol.problems import (
    NoRoute,
    RoleMissing,
    Unreadable,
    WrongMethod,
    error_response,
)
from infra.web.protocol.route import ApiRequest, ApiResponse, Route
from infra.web.protocol.schema import Query, instance
from infra.web.routes.table import ROUTES

log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode


class _App(falcon.asgi.App[falcon.asgi.Request, falcon.asgi.Response]):
    def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> Any:  # type: ignore[override]
        # falcon fails on a query string that is not UTF-8, before any error handler can respond.
        if not scope.get("query_string", b"").isascii():
            scope["query_string"] = scope["query_string"].decode(errors="replace").encode()
        return super().__call__(scope, receive, send)


def application(backends: Backends, connections: int) -> falcon.asgi.App[Any, Any]:
    """Returns the ASGI application for a process that holds up to `connections` connections."""
    access, admission = Access(backends.settings), Admission(connections)
    resources: dict[str, dict[str, object]] = defaultdict(dict)
    for route in ROUTES:
        for method in ("get", "head") if route.method == "GET" else (route.method.lower(),):
            resources[route.path][f"on_{method}"] = _responder(route, backends, access, admission)
    app = _App()
    app.req_options.strip_url_path_trailing_slash = True
    for path, responders in resources.items():
        app.add_route(path, SimpleNamespace(**responders))
    app.set_error_serializer(_serialize_routing_error)
    return app


def _responder(
    route: Route, backends: Backends, access: Access, admission: Admission
) -> Callable[..., Awaitable[None]]:
    """Returns falcon's responder for the route. It turns every error into a problem response."""
    counter_of = cache(partial(metrics.REQUESTS.labels, route.method, route.path))

    async def respond(
        http_request: falcon.asgi.Request, http_response: falcon.asgi.Response, **path: str
    ) -> None:
        try:
            subject = await access.check(route, http_request, path.get("tenant"))
            try:
                ticket = admission.enter(path.get("tenant"))
            except TooBusy:
                await discard(http_request)
                raise
            try:
                response = await route.handler(
                    await _load(route, backends, http_request, path, ticket, subject)
                )
            finally:
                ticket.close()
        except (RequestError, ValidationError) as error:
            response = error_response(error)
        except falcon.HTTPBadRequest as error:
            response = error_response(Unreadable(error.description or error.title))
        except Exception:
            log.exception("%s %s failed", route.method, route.path, extra=_log_fields(path))
            response = error_response(Internal())
        counter_of(response.status).inc()
        _send(response, http_response)

    return respond


async def _load(
    route: Route,
    backends: Backends,
    http_request: falcon.asgi.Request,
    path: dict[str, str],
    ticket: Ticket,
    subject: str | None,
) -> ApiRequest:
    """Checks the node's role, then loads and validates the path, headers, query and body."""
    roles = backends.settings.roles
    if route.roles and route.roles.isdisjoint(roles):
        raise RoleMissing(
            f"this route needs a node with the role {' or '.join(sorted(route.roles))}, and this"
            f" one has only {', '.join(sorted(roles))}; send the request to such a node"
        )
    path = checked_path(route, path)
    query = {}
    # The API rejects whatever a route would not act on, so that a mistyped `dry_run` is never taken
    # for a real request. Pages and probes ignore the parameters that browsers and monitors add.
    is_api = route.path.startswith("/v1/")
    if is_api:
        reject_unsupported(route, http_request)
    if route.query or (http_request.params and is_api):
        query = instance(route.query or Query).load(http_request.params)
    body = None
    if route.body:
        text = await read_body(http_request, route.body_limit, ticket)
        body = (
            route.parse_body(text) if route.parse_body else instance(route.body).load(decode(text))
        )
    elif is_api:
        reject_fields(await read_body(http_request, route.body_limit, ticket), route)
    return ApiRequest(backends, http_request, path, query, body, ticket.release_body, subject)


def _log_fields(path: dict[str, str]) -> dict[str, str]:
    return {name.removesuffix("_id"): value for name, value in path.items()}


def _send(response: ApiResponse, http_response: falcon.Response) -> None:
    http_response.status = response.status
    http_response.set_header("X-Content-Type-Options", "nosniff")
    if response.headers:
        http_response.set_headers(response.headers)
    if response.body is not None:
        http_response.content_type = response.content_type
        http_response.data = (
            response.body if isinstance(response.body, bytes) else _encode(response.body)
        )


def _serialize_routing_error(
    http_request: falcon.Request, http_response: falcon.Response, raised: falcon.HTTPError
) -> None:
    """Responds with a problem to an error that falcon raised before it reached any route."""
    error: RequestError
    if raised.status_code == 405:
        allowed = http_response.get_header("Allow")
        error = WrongMethod(f"this route does not take {http_request.method}; use one of {allowed}")
    elif raised.status_code == 404:
        error = NoRoute(
            f"{show_value(http_request.path)} is not a route; a tenant's routes begin with"
            " /v1/tenants/{tenant}, and /docs lists them all"
        )
    elif raised.status_code == 400:
        error = Unreadable(raised.description or raised.title)
    else:
        error = Internal(raised.title)
    _send(error_response(error), http_response)
