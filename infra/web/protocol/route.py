"""What a route is. Dispatch, access, the OpenAPI document and the tests all read one table.

    routes = Routes("Jobs", roles={"commands"})

    @routes.add("GET", "/jobs/{job_id}", scope="read", answers={200: JobSchema})
    async def get_job(call: Call) -> Answer:
        '''The first line is the summary in the OpenAPI document; the rest, the description.'''

A new module's `routes` goes into `table.py`. Every node imports that, so a module of routes
reaches what is heavy or needs a store only through `call.node`. A path's parameters are
`{job_id}`, `{run_id}`, `{queue}` and `{name}`; they are checked before the handler runs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from falcon.asgi import Request
from marshmallow import Schema

from infra.web.node import Node

TENANT_PREFIX = "/v1/tenants/{tenant}"
ALL_TENANTS = "-"
MIB = 1024 * 1024
LARGEST_BATCH = 1000
LARGEST_BATCH_BODY = 32 * MIB
# The key of `Call.hung_up` in the ASGI scope.
HUNG_UP = "tickwell.hung_up"

Scope: TypeAlias = Literal["read", "write", "work"]


@dataclass(slots=True)
class ApiRequest:
    """A request that has passed the access check, with its path, query and body loaded."""

    node: Node
    request: Request
    path: dict[str, str]
    query: dict[str, Any]
    body: Any
    # Gives back the room that the body took, for a handler that drops it and then waits.
    release_body: Callable[[], None]

    @property
    def hung_up(self) -> asyncio.Future[None]:
        """Done once the client has left. All requests of a connection share it: never cancel it."""
        future: asyncio.Future[None] = self.request.scope[HUNG_UP]
        return future

    @property
    def tenant(self) -> str:
        return self.path["tenant"]

    @property
    def tenant_or_all(self) -> str | None:
        """For a route with `all_tenants`: None stands for all of them."""
        return None if self.tenant == ALL_TENANTS else self.tenant


@dataclass(slots=True)
class ApiResponse:
    """`body` goes out as JSON, through msgspec, unless it is None or bytes."""

    body: Any = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = "application/json"


Handler: TypeAlias = Callable[[ApiRequest], Awaitable[ApiResponse]]


@dataclass(frozen=True, kw_only=True)
class Route:
    method: str
    path: str
    handler: Handler
    # Its heading in the OpenAPI document. Pages and their files have none, and are left out.
    tag: str | None
    # A node serves it if it has one of these. With none, every node does.
    roles: frozenset[str]
    # What the caller's token must allow. With None, no token is needed.
    scope: Scope | None
    # For each status of success: the schema of the JSON, another media type, or None for no body.
    answers: Mapping[int, type[Schema] | str | None]
    all_tenants: bool = False
    operator_only: bool = False
    query: type[Schema] | None = None
    body: type[Schema] | None = None
    # Loads the body in place of `body`, which then only describes it.
    read: Callable[[bytes], Any] | None = None
    body_limit: int = MIB
    # The request headers that it honours, with what each means.
    headers: Mapping[str, str] = field(default_factory=dict)


class Routes(list[Route]):
    """Routes under one heading. Their paths follow `prefix`, by default a tenant's."""

    def __init__(
        self, tag: str | None, roles: Collection[str] = (), prefix: str = TENANT_PREFIX
    ) -> None:
        self._tag, self._roles, self._prefix = tag, frozenset(roles), prefix

    def add(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        """`details` are the other fields of `Route`."""

        def register(handler: Handler) -> Handler:
            shared: dict[str, Any] = {"tag": self._tag, "roles": self._roles}
            self.append(
                Route(method=method, path=self._prefix + path, handler=handler, **shared | details)
            )
            return handler

        return register
