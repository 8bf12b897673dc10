"""The falcon application: each request is let in, loaded, handled and answered here."""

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
from domain.errors import RequestError
from infra import metrics
from infra.web.access.admission import Admission, Ticket
from infra.web.access.scopes import Access
from infra.web.node import Node
from infra.web.protocol.bodies import decode, discard, read_body, refuse_fields
from infra.web.protocol.headers import refuse_unhonoured
from infra.web.protocol.paths import checked_path
from infra.web.protocol.problems import NoRoute, RoleMissing, Unreadable, WrongMethod, answer_to
from infra.web.protocol.route import ApiRequest, ApiResponse, Route
from infra.web.routes.table import ROUTES
from infra.web.schemas.base import Query, instance
from infra.web.schemas.fields import shown

log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode


class _Request(falcon.asgi.Request):
    __slots__ = ()

    def __init__(self, scope: dict[str, Any], receive: Any, first_event: Any, options: Any) -> None:
        if not scope["query_string"].isascii():
            # falcon fails on bytes that are not UTF-8 before any error handler can answer.
            scope["query_string"] = scope["query_string"].decode(errors="replace").encode()
        super().__init__(scope, receive, first_event, options)


def application(node: Node, connections: int) -> falcon.asgi.App[Any, Any]:
    access, admission = Access(node.settings), Admission(connections)
    resources: dict[str, dict[str, object]] = defaultdict(dict)
    for route in ROUTES:
        for method in ("get", "head") if route.method == "GET" else (route.method.lower(),):
            resources[route.path][f"on_{method}"] = _responder(route, node, access, admission)
    app = falcon.asgi.App(request_type=_Request)
    app.req_options.strip_url_path_trailing_slash = True
    for path, responders in resources.items():
        app.add_route(path, SimpleNamespace(**responders))
    app.set_error_serializer(_answer_unrouted)
    return app


def _responder(
    route: Route, node: Node, access: Access, admission: Admission
) -> Callable[..., Awaitable[None]]:
    counter_of = cache(partial(metrics.REQUESTS.labels, route.method, route.path))

    async def respond(request: _Request, response: falcon.asgi.Response, **path: str) -> None:
        try:
            await access.check(route, request, path.get("tenant"))
            try:
                ticket = admission.enter(path.get("tenant"))
            except TooBusy:
                await discard(request)
                raise
            try:
                answer = await route.handler(await _load(route, node, request, path, ticket))
            finally:
                ticket.close()
        except (RequestError, ValidationError) as refusal:
            answer = answer_to(refusal)
        except falcon.HTTPBadRequest as error:
            answer = answer_to(Unreadable(error.description or error.title))
        except Exception:
            log.exception("%s %s failed", route.method, route.path, extra=_log_fields(path))
            answer = answer_to(Internal())
        counter_of(answer.status).inc()
        _send(answer, response)

    return respond


async def _load(
    route: Route, node: Node, request: _Request, path: dict[str, str], ticket: Ticket
) -> ApiRequest:
    roles = node.settings.roles
    if route.roles and route.roles.isdisjoint(roles):
        raise RoleMissing(
            f"this route needs a node with the role {' or '.join(sorted(route.roles))}, and this"
            f" one has only {', '.join(sorted(roles))}; send the request to such a node"
        )
    path = checked_path(route, path)
    query = {}
    # A mistyped or misplaced `dry_run` must not be taken for a real request, so the API refuses
    # whatever a route would not act on. Pages and probes take what browsers and monitors add.
    is_api = route.path.startswith("/v1/")
    if is_api:
        refuse_unhonoured(route, request)
    if route.query or (request.params and is_api):
        query = instance(route.query or Query).load(request.params)
    body = None
    if route.body:
        text = await read_body(request, route.body_limit, ticket)
        body = route.read(text) if route.read else instance(route.body).load(decode(text))
    elif is_api:
        refuse_fields(await read_body(request, route.body_limit, ticket), route)
    return ApiRequest(node, request, path, query, body, ticket.release_body)


def _log_fields(path: dict[str, str]) -> dict[str, str]:
    return {name.removesuffix("_id"): value for name, value in path.items()}


def _send(answer: ApiResponse, response: falcon.Response) -> None:
    response.status = answer.status
    response.set_header("X-Content-Type-Options", "nosniff")
    if answer.headers:
        response.set_headers(answer.headers)
    if answer.body is not None:
        response.content_type = answer.content_type
        response.data = answer.body if isinstance(answer.body, bytes) else _encode(answer.body)


def _answer_unrouted(
    request: falcon.Request, response: falcon.Response, error: falcon.HTTPError
) -> None:
    refusal: RequestError
    if error.status_code == 405:
        allowed = response.get_header("Allow")
        refusal = WrongMethod(f"this route does not take {request.method}; use one of {allowed}")
    elif error.status_code == 404:
        refusal = NoRoute(
            f"{shown(request.path)} is not a route; a tenant's routes begin with"
            " /v1/tenants/{tenant}, and /docs lists them all"
        )
    elif error.status_code == 400:
        refusal = Unreadable(error.description or error.title)
    else:
        refusal = Internal(error.title)
    _send(answer_to(refusal), response)
