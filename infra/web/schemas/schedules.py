"""A schedule as it comes in. This checks its shape; the domain, its meaning."""

from typing import Any

from marshmallow import post_load

from domain.schedule.reading import MAX_EXCEPTIONS, MAX_INTERVAL, MAX_JITTER, read_schedule
from domain.schedule.schedule import Schedule
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Items, Seconds, Text, seconds


def _time(meaning: str) -> Text:
    return Text(meaning, most=100, allow_none=True, examples=["2030-01-04T08:00:00Z"])


class ScheduleSchema(Schema):
    """Exactly one of `cron`, `every_seconds`, `at` and `delay_seconds`.

    A time with no offset is in `timezone`.
    """

    cron = Text("Up to 1,000 characters.", allow_none=True, examples=["0 2 * * *"])
    every = Seconds(
        "A fixed rate, from `starts_at` or else from when the schedule was set.",
        data_key="every_seconds",
        least=1,
        most=seconds(MAX_INTERVAL),
        allow_none=True,
    )
    at = _time("Once. A time that has passed runs now.")
    delay = Seconds(
        "Once, this long after the schedule was set.",
        data_key="delay_seconds",
        most=seconds(MAX_INTERVAL),
        allow_none=True,
    )
    timezone = Text("An IANA name.", most=100, allow_none=True, default="UTC")
    starts_at = _time("Inclusive.")
    ends_at = _time("Inclusive.")
    exceptions = Items(
        Text(most=100),
        "Dates in the zone, or single instants, to leave out.",
        data_key="except",
        most=MAX_EXCEPTIONS,
        allow_none=True,
    )
    jitter = Seconds(
        "Each job gets a steady offset below this.",
        data_key="jitter_seconds",
        most=seconds(MAX_JITTER),
        allow_none=True,
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Schedule:
        return read_schedule(**data)
