"""The schemas of a tenant's calendars. `read_calendar` checks what the values mean."""

from typing import Any

from marshmallow import post_load

from domain.schedule.calendar import MAX_CLOSED_DATES, Calendar, read_calendar
from infra.web.protocol.fields import Items, Name, Text
from infra.web.protocol.schema import Schema
from infra.web.schemas.parameters import list_schema

_WEEKDAYS = "`MON` to `SUN`. At least one must stay open."
_DATES = "Dates, or inclusive ranges such as `2027-12-27/2027-12-31`."


class ClosedDaysSchema(Schema):
    """The days on which a business is closed. They are read in each job's zone."""

    ignored = frozenset({"tenant", "name"})
    example = {
        "closed_weekdays": ["SAT", "SUN"],
        "closed_dates": ["2027-12-24", "2027-12-27/2027-12-31"],
    }

    closed_weekdays = Items(Text(max_length=100), _WEEKDAYS, max_items=100, allow_none=True)
    closed_dates = Items(Text(max_length=100), _DATES, max_items=MAX_CLOSED_DATES, allow_none=True)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> dict[str, Calendar]:
        return {"days": read_calendar(**data)}


class CalendarSchema(Schema):
    tenant = Name(required=True)
    name = Name(required=True)
    closed_weekdays = Items(Text(), _WEEKDAYS, required=True)
    closed_dates = Items(Text(), _DATES, required=True)


CALENDAR_LIST = list_schema(CalendarSchema)
