"""The types of a route, its request and its response.

Routing, access control, the OpenAPI document and the tests all read one list of routes. A module
in `routes/` declares its own like this, and `routes/table.py` collects them:

    routes = Routes("Jobs", roles={"commands"})

    @routes.add("GET", "/jobs/{job_id}", scope="read", responses={200: JobSchema})
    async def get_job(request: ApiRequest) -> ApiResponse:
        '''The first line is the summary in the OpenAPI document; the rest, the description.'''

Every node imports every module of routes. So a handler reaches a store only through
`request.backends`, and imports no store's driver. `paths.py` lists the parameters that a path may
have, and checks them before the handler runs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from falcon.asgi import Request
from marshmallow import Schema

from infra.web.backends import Backends

TENANT_PREFIX = "/v1/tenants/{tenant}"
ALL_TENANTS = "-"
MIB = 1024 * 1024
MAX_BATCH_ITEMS = 1000
MAX_BATCH_BYTES = 32 * MIB
# The key under which the ASGI scope holds `ApiRequest.hung_up`.
HUNG_UP = "tickwell.hung_up"

Scope: TypeAlias = Literal["read", "write", "work"]


@dataclass(slots=True)
class ApiRequest:
    """A request that has passed the access check, with its path, query and body loaded."""

    backends: Backends
    # falcon's request, for its headers and the client's address.
    http: Request
    path: dict[str, str]
    query: dict[str, Any]
    body: Any
    # Releases the memory reserved for the body. A handler calls it before a long wait.
    release_body: Callable[[], None]
    # The `sub` claim of the caller's access token, if there is one.
    subject: str | None

    @property
    def hung_up(self) -> asyncio.Future[None]:
        """A future that is done once the client has disconnected.

        All requests of a connection share it, so it must never be cancelled.
        """
        future: asyncio.Future[None] = self.http.scope[HUNG_UP]
        return future

    @property
    def tenant(self) -> str:
        return self.path["tenant"]

    @property
    def tenant_or_all(self) -> str | None:
        """The tenant in the path, or None if it has none, or has `-` for all tenants."""
        return None if self.path.get("tenant", ALL_TENANTS) == ALL_TENANTS else self.tenant


@dataclass(slots=True)
class ApiResponse:
    """What a handler returns. `body` is encoded as JSON, unless it is None or bytes."""

    body: Any = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = "application/json"


Handler: TypeAlias = Callable[[ApiRequest], Awaitable[ApiResponse]]


@dataclass(frozen=True, kw_only=True)
class Route:
    """One method on one path: its handler, who may call it, and what it takes and returns."""

    method: str
    path: str
    handler: Handler
    # The route's heading in the OpenAPI document. With None, the document leaves the route out.
    tag: str | None
    # A node serves the route if it has one of these roles. If there are none, every node does.
    roles: frozenset[str]
    # The scope that the caller's access token must have. With None, no token is needed.
    scope: Scope | None
    # Maps each success status to its JSON schema, to another media type, or to None for no body.
    responses: Mapping[int, type[Schema] | str | None]
    # Whether the operator may write `-` for the tenant, to mean all tenants.
    all_tenants: bool = False
    operator_only: bool = False
    query: type[Schema] | None = None
    body: type[Schema] | None = None
    # If this is set, it loads the body, and the schema in `body` only documents it.
    parse_body: Callable[[bytes], Any] | None = None
    body_limit: int = MIB
    # Maps each request header that the route acts on to its text in the OpenAPI document.
    headers: Mapping[str, str] = field(default_factory=dict)


class Routes(list[Route]):
    """A list of routes that share a heading, the roles that serve them and a path prefix."""

    def __init__(
        self, tag: str | None, roles: Collection[str] = (), prefix: str = TENANT_PREFIX
    ) -> None:
        self._tag, self._roles, self._prefix = tag, frozenset(roles), prefix

    def add(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        """Returns a decorator that adds a route for a handler. `details` are `Route`'s fields."""

        def register(handler: Handler) -> Handler:
            shared: dict[str, Any] = {"tag": self._tag, "roles": self._roles}
            self.append(
                Route(method=method, path=self._prefix + path, handler=handler, **shared | details)
            )
            return handler

        return register
