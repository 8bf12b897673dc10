"""The routes that create, read and delete a tenant's throttles."""

from typing import Any

from msgspec.structs import asdict

from domain.limits import Limits
from domain.throttle import Throttle
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.routes.by_name import list_by_name, put_response
from infra.web.schemas.parameters import DryRunQuery, PageQuery
from infra.web.schemas.tenants import THROTTLE_LIST, ThrottleLimitsSchema, ThrottleSchema

routes = Routes("Throttles", roles={"commands"})

_WRITE = {"scope": "write", "query": DryRunQuery, "headers": IDEMPOTENCY_KEY}


@routes.add(
    "PUT",
    "/throttles/{name}",
    body=ThrottleLimitsSchema,
    responses={201: ThrottleSchema, 200: ThrottleSchema},
    **_WRITE,
)
async def put_throttle(request: ApiRequest) -> ApiResponse:
    """Create or replace a throttle.

    A change takes effect at once, for the runs that are waiting too.
    """
    name, dry_run = request.path["name"], request.query["dry_run"]
    throttle, is_new = await request.backends.writes.put_throttle(
        request.tenant, name, Limits(**request.body), dry_run, request_key(request)
    )
    return put_response(request, "throttles", _serialize(throttle), is_new)


@routes.add("GET", "/throttles/{name}", scope="read", responses={200: ThrottleSchema})
async def get_throttle(request: ApiRequest) -> ApiResponse:
    """Read a throttle."""
    return ApiResponse(
        _serialize(await request.backends.writes.get_throttle(request.tenant, request.path["name"]))
    )


@routes.add("GET", "/throttles", scope="read", query=PageQuery, responses={200: THROTTLE_LIST})
async def list_throttles(request: ApiRequest) -> ApiResponse:
    """List the throttles, by name.

    The response is always fresh.
    """
    fetch = request.backends.writes.list_throttles
    return await list_by_name(request, fetch, _serialize, request.query["limit"])


@routes.add("DELETE", "/throttles/{name}", responses={204: None}, **_WRITE)
async def delete_throttle(request: ApiRequest) -> ApiResponse:
    """Delete a throttle.

    While a job names it, the response is 409.
    """
    await request.backends.writes.delete_throttle(
        request.tenant, request.path["name"], request.query["dry_run"], request_key(request)
    )
    return ApiResponse(None, 204)


def _serialize(throttle: Throttle) -> dict[str, Any]:
    return {"tenant": throttle.tenant, "name": throttle.name, **asdict(throttle.limits)}
