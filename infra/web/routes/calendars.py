"""The routes that create, read and delete a tenant's calendars."""

from typing import Any

from domain.named_calendar import NamedCalendar
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.routes.by_name import list_by_name, put_response
from infra.web.schemas.calendars import CALENDAR_LIST, CalendarSchema, ClosedDaysSchema
from infra.web.schemas.parameters import DryRunQuery, PageQuery

routes = Routes("Calendars", roles={"commands"})

_WRITE = {"scope": "write", "query": DryRunQuery, "headers": IDEMPOTENCY_KEY}


@routes.add(
    "PUT",
    "/calendars/{name}",
    body=ClosedDaysSchema,
    responses={201: CalendarSchema, 200: CalendarSchema},
    **_WRITE,
)
async def put_calendar(request: ApiRequest) -> ApiResponse:
    """Create or replace a calendar.

    A change applies to every run of its jobs that is not yet due.
    """
    name, dry_run = request.path["name"], request.query["dry_run"]
    calendar, is_new = await request.backends.writes.put_calendar(
        request.tenant, name, request.body["days"], dry_run, request_key(request)
    )
    return put_response(request, "calendars", _serialize(calendar), is_new)


@routes.add("GET", "/calendars/{name}", scope="read", responses={200: CalendarSchema})
async def get_calendar(request: ApiRequest) -> ApiResponse:
    """Read a calendar."""
    calendar = await request.backends.writes.get_calendar(request.tenant, request.path["name"])
    return ApiResponse(_serialize(calendar))


@routes.add("GET", "/calendars", scope="read", query=PageQuery, responses={200: CALENDAR_LIST})
async def list_calendars(request: ApiRequest) -> ApiResponse:
    """List the calendars, by name.

    The response is always fresh. A page has at most 100, whatever the `limit`.
    """
    fetch = request.backends.writes.list_calendars
    return await list_by_name(request, fetch, _serialize, min(request.query["limit"], 100))


@routes.add("DELETE", "/calendars/{name}", responses={204: None}, **_WRITE)
async def delete_calendar(request: ApiRequest) -> ApiResponse:
    """Delete a calendar.

    While a job names it, the response is 409.
    """
    await request.backends.writes.delete_calendar(
        request.tenant, request.path["name"], request.query["dry_run"], request_key(request)
    )
    return ApiResponse(None, 204)


def _serialize(calendar: NamedCalendar) -> dict[str, Any]:
    return {
        "tenant": calendar.tenant,
        "name": calendar.name,
        "closed_weekdays": calendar.days.weekday_names,
        "closed_dates": calendar.days.date_texts,
    }
