"""How a job refers to its calendar: by version, so that no job stores the calendar's dates."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from domain.named_calendar import NamedCalendar
from domain.schedule.calendar import Calendar
from domain.times import Instant


class CalendarPin(Struct, frozen=True, array_like=True, dict=True):
    """The version of its calendar under which a job is planned.

    Only the fields are stored. Whoever loads the job attaches the calendar's `versions`.
    """

    version: int
    # The job's first occurrence, for readers of its events, who have no calendar to compute it.
    first_occurrence: Instant | None = None
    # How many of the job's latest versions did nothing but follow the calendar.
    replans: int = 0

    @property
    def versions(self) -> Sequence[NamedCalendar]:
        """The pinned version and then the later ones, oldest first. Empty until they are loaded."""
        versions: Sequence[NamedCalendar] = vars(self).get("versions", ())
        return versions

    @property
    def days(self) -> Calendar | None:
        return self.versions[0].days if self.versions else None

    def with_versions(self, versions: Sequence[NamedCalendar]) -> "CalendarPin":
        """Returns a copy that has those versions attached."""
        pin = replace(self)
        vars(pin)["versions"] = versions
        return pin


def pin_to(versions: Sequence[NamedCalendar]) -> CalendarPin:
    """Returns a pin to the first of those versions of a calendar."""
    return CalendarPin(versions[0].version).with_versions(versions)
