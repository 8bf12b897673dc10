"""The NamedCalendar aggregate: closed days that a tenant's jobs share by naming it."""

from msgspec import Struct

from domain.errors import Invalid
from domain.ids import calendar_stream
from domain.request_key import RequestKey
from domain.schedule.calendar import Calendar
from domain.times import Instant

MAX_CALENDARS = 1000
# A job is loaded with every change that it has yet to follow, so there must be few of them.
MAX_PENDING_CHANGES = 20


class NamedCalendar(Struct, frozen=True, array_like=True, gc=False):
    """One version of a calendar. It governs the occurrences that fall due after `changed_at`."""

    tenant: str
    name: str
    version: int
    changed_at: Instant
    days: Calendar

    @property
    def stream(self) -> str:
        return calendar_stream(self.tenant, self.name)


class CalendarEvent(Struct, frozen=True, array_like=True, gc=False):
    """A change to a calendar. It carries the calendar's whole state after the change."""

    calendar: NamedCalendar
    key: RequestKey | None = None

    @property
    def originator_id(self) -> str:
        return self.calendar.stream

    @property
    def originator_version(self) -> int:
        return self.calendar.version


class CalendarSet(CalendarEvent, frozen=True):
    """A calendar was created, or its closed days were replaced."""


class CalendarDeleted(CalendarEvent, frozen=True):
    """A calendar was deleted. Its name can be used again."""


def unknown_calendar(name: str) -> Invalid:
    """Returns the error for a schedule that names a calendar which does not exist."""
    return Invalid("schedule.calendar", f"there is no calendar {name}; create it first")


def may_affect_claims(before: Calendar, after: Calendar, now: Instant) -> bool:
    """Whether the change can remove an occurrence that is due soon enough to be claimed already."""
    # Past days matter too, to a schedule with a `count` or a long jitter.
    return before.clipped(0, now) != after.clipped(0, now)
