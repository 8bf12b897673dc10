"""A tenant's throttles."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from domain.limits import Limits
from domain.names import NAME
from domain.throttle import Throttle
from domain.times import format_instant
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.routes.jobs import DryRunQuery
from infra.web.routes.tenants import LimitsSchema
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Inner, Items, Name, Text, Time
from infra.web.schemas.queries import PageQuery
from queries.reading import key_in, page

routes = Routes("Throttles", roles={"commands"})


class ThrottleLimitsSchema(LimitsSchema):
    """For the jobs that name it, across the cluster. `null` is no limit, and 0 holds every run."""

    ignored = frozenset({"tenant", "name"})
    example = {"max_in_flight": 2, "max_starts_per_second": 5}


class ThrottleSchema(LimitsSchema):
    tenant = Name(required=True)
    name = Name(required=True)


class ThrottleListSchema(Schema):
    items = Items(Inner(ThrottleSchema), required=True)
    next_cursor = Text("`null` on the last page.", required=True, allow_none=True)
    as_of = Time("The answer is complete up to this time.", required=True)


_CursorName = Annotated[str, Meta(pattern=f"^{NAME.pattern}$")]
_WRITE = {"scope": "write", "query": DryRunQuery, "headers": IDEMPOTENCY_KEY}


@routes.add(
    "PUT",
    "/throttles/{name}",
    body=ThrottleLimitsSchema,
    answers={201: ThrottleSchema, 200: ThrottleSchema},
    **_WRITE,
)
async def put_throttle(call: ApiRequest) -> ApiResponse:
    """Create or replace a throttle.

    A change takes effect at once, for the runs that are waiting too.
    """
    name, dry_run = call.path["name"], call.query["dry_run"]
    throttle, is_new = await call.node.writes.put_throttle(
        call.tenant, name, Limits(**call.body), dry_run, request_key(call)
    )
    answer = ApiResponse(_form(throttle), 201 if is_new else 200)
    if is_new and not dry_run:
        answer.headers["Location"] = f"/v1/tenants/{call.tenant}/throttles/{name}"
    return answer


@routes.add("GET", "/throttles/{name}", scope="read", answers={200: ThrottleSchema})
async def get_throttle(call: ApiRequest) -> ApiResponse:
    """Read a throttle."""
    return ApiResponse(_form(await call.node.writes.get_throttle(call.tenant, call.path["name"])))


@routes.add("GET", "/throttles", scope="read", query=PageQuery, answers={200: ThrottleListSchema})
async def list_throttles(call: ApiRequest) -> ApiResponse:
    """List the throttles, by name.

    The answer is always fresh.
    """
    limit, cursor = call.query["limit"], call.query.get("cursor")
    after = key_in(cursor, _CursorName) if cursor else ""
    as_of = await call.node.writes.now()
    found = await call.node.writes.list_throttles(call.tenant, after, limit + 1)
    listed = page(found, limit, lambda throttle: throttle.name)
    items = [_form(throttle) for throttle in listed.items]
    return ApiResponse(
        {"items": items, "next_cursor": listed.next_cursor, "as_of": format_instant(as_of)}
    )


@routes.add("DELETE", "/throttles/{name}", answers={204: None}, **_WRITE)
async def delete_throttle(call: ApiRequest) -> ApiResponse:
    """Delete a throttle.

    While a job names it, the answer is 409.
    """
    await call.node.writes.delete_throttle(
        call.tenant, call.path["name"], call.query["dry_run"], request_key(call)
    )
    return ApiResponse(None, 204)


def _form(throttle: Throttle) -> dict[str, Any]:
    return {"tenant": throttle.tenant, "name": throttle.name, **asdict(throttle.limits)}
