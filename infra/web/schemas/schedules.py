"""The schemas of a schedule and its preview. `read_schedule` checks what the values mean."""

from typing import Any, get_args

from marshmallow import ValidationError, post_load

from domain.errors import Invalid
from domain.schedule.faults import field_faults
from domain.schedule.reading import MAX_EXCEPTIONS, MAX_INTERVAL, MAX_JITTER, read_schedule
from domain.schedule.schedule import MAX_COUNT, OnClosedDay, Schedule
from domain.times import to_seconds
from infra.web.protocol.fields import Choice, Integer, Items, Name, Nested, Seconds, Text, Time
from infra.web.protocol.schema import Schema, faults

# A schedule has exactly one of these fields.
SCHEDULE_KINDS = ("cron", "rrule", "every_seconds", "at", "delay_seconds")


class LocalTime(Text):
    """A time that is loaded as text, because its meaning may depend on the schedule's zone."""

    def __init__(self, description: str) -> None:
        super().__init__(
            description, max_length=100, allow_none=True, examples=["2030-01-04T08:00:00Z"]
        )


class ScheduleSchema(Schema):
    """Exactly one of `cron`, `rrule`, `every_seconds`, `at` and `delay_seconds`.

    A time with no offset is in `timezone`.
    """

    cron = Text("Up to 1,000 characters.", allow_none=True, examples=["0 2 * * *"])
    rrule = Text(
        "An RFC 5545 recurrence rule, which starts at `starts_at`. It may instead be the `DTSTART`,"
        " `RRULE` and `EXDATE` lines of a calendar file, which set `starts_at`, `timezone` and"
        " `except`.",
        allow_none=True,
        examples=["FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"],
    )
    every = Seconds(
        "A fixed rate, from `starts_at` or else from when the schedule was set.",
        data_key="every_seconds",
        minimum=1,
        maximum=to_seconds(MAX_INTERVAL),
        allow_none=True,
    )
    at = LocalTime("Once. A time that has passed runs now.")
    delay = Seconds(
        "Once, this long after the schedule was set.",
        data_key="delay_seconds",
        maximum=to_seconds(MAX_INTERVAL),
        allow_none=True,
    )
    timezone = Text("An IANA name.", max_length=100, allow_none=True, default="UTC")
    starts_at = LocalTime("Inclusive.")
    ends_at = LocalTime("Inclusive.")
    count = Integer(
        "Only the first so many occurrences, from `starts_at` or else from when the schedule was"
        " set. What `except` or a calendar leaves out does not count.",
        minimum=1,
        maximum=MAX_COUNT,
        allow_none=True,
    )
    exceptions = Items(
        Text(max_length=100),
        "Dates in the zone, or single instants, to leave out.",
        data_key="except",
        max_items=MAX_EXCEPTIONS,
        allow_none=True,
    )
    jitter = Seconds(
        "Each job gets a steady offset below this.",
        data_key="jitter_seconds",
        maximum=to_seconds(MAX_JITTER),
        allow_none=True,
    )
    calendar = Name("One of the tenant's calendars.", allow_none=True)
    on_closed_day = Choice(
        get_args(OnClosedDay),
        "For an occurrence on a day that the calendar closes. By default, `skip`.",
        allow_none=True,
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Schedule:
        try:
            return read_schedule(**data)
        except Invalid as fault:
            raise ValidationError([fault]) from None

    def handle_error(self, error: ValidationError, data: Any, **_: Any) -> None:
        """Adds the faults of the other fields. A valid schedule is thus read only once."""
        named = {field for field, _message in faults(error)}
        loaded = error.valid_data if isinstance(error.valid_data, dict) else {}
        if more := [fault for fault in field_faults(loaded) if fault.field not in named]:
            raise ValidationError([error.messages, *more])


class PreviewRequestSchema(Schema):
    example = {"schedule": {"cron": "0 2 * * *", "timezone": "America/Chicago"}}

    schedule = Nested(ScheduleSchema, required=True)
    after = Time("By default, now.", allow_none=True)
    count = Integer(minimum=1, maximum=1000, load_default=5)


class PreviewSchema(Schema):
    times = Items(Time(), "Nominal times, strictly after `after`.", required=True)
    description = Text(required=True, examples=["At 02:00 every day"])
    warnings = Items(Text(), "Likely mistakes, as sentences. Absent if there are none.")
