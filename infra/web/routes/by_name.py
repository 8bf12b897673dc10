"""The responses that are alike for all that a tenant stores by name: throttles and calendars."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from domain.named_calendar import NamedCalendar
from domain.names import NAME
from domain.throttle import Throttle
from domain.times import format_instant
from infra.web.protocol.route import ApiRequest, ApiResponse
from queries.paging import decode_cursor, page

Named = TypeVar("Named", bound=Throttle | NamedCalendar)

# The cursor of a list holds the last name on the page before.
_CursorName = Annotated[str, Meta(pattern=f"^{NAME.pattern}$")]


def put_response(
    request: ApiRequest, collection: str, body: dict[str, Any], is_new: bool
) -> ApiResponse:
    """Returns 201 with a `Location` for what was created, and 200 for what was replaced."""
    response = ApiResponse(body, 201 if is_new else 200)
    if is_new and not request.query["dry_run"]:
        response.headers["Location"] = f"/v1/tenants/{request.tenant}/{collection}/{body['name']}"
    return response


async def list_by_name(
    request: ApiRequest,
    fetch: Callable[[str, str, int], Awaitable[list[Named]]],
    serialize: Callable[[Named], dict[str, Any]],
    limit: int,
) -> ApiResponse:
    """Returns one page. `fetch` takes the tenant, the name after which to start, and a limit."""
    cursor = request.query.get("cursor")
    after = decode_cursor(cursor, _CursorName) if cursor else ""
    as_of = await request.backends.writes.now()
    listed = page(await fetch(request.tenant, after, limit + 1), limit, lambda each: each.name)
    # A page of calendars can hold so many dates that it would hold up the event loop.
    items = await asyncio.to_thread(lambda: [serialize(each) for each in listed.items])
    return ApiResponse(
        {"items": items, "next_cursor": listed.next_cursor, "as_of": format_instant(as_of)}
    )
