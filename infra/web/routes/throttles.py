"""The routes that create, read and delete a tenant's throttles."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from domain.limits import Limits
from domain.names import NAME
from domain.throttle import Throttle
from domain.times import format_instant
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.parameters import DryRunQuery, PageQuery
from infra.web.schemas.tenants import THROTTLE_LIST, ThrottleLimitsSchema, ThrottleSchema
from queries.paging import decode_cursor, page

routes = Routes("Throttles", roles={"commands"})


# The cursor of the list holds the name of the last throttle on the page before.
_CursorName = Annotated[str, Meta(pattern=f"^{NAME.pattern}$")]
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
    response = ApiResponse(_serialize(throttle), 201 if is_new else 200)
    if is_new and not dry_run:
        response.headers["Location"] = f"/v1/tenants/{request.tenant}/throttles/{name}"
    return response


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
    limit, cursor = request.query["limit"], request.query.get("cursor")
    after = decode_cursor(cursor, _CursorName) if cursor else ""
    as_of = await request.backends.writes.now()
    found = await request.backends.writes.list_throttles(request.tenant, after, limit + 1)
    listed = page(found, limit, lambda throttle: throttle.name)
    items = [_serialize(throttle) for throttle in listed.items]
    return ApiResponse(
        {"items": items, "next_cursor": listed.next_cursor, "as_of": format_instant(as_of)}
    )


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
