"""A job's pause: the end and the note that a request may give it, and what passes in it."""

from msgspec import Struct

from domain.errors import Invalid
from domain.schedule.timetable import Timetable
from domain.times import DAY, Duration, Instant, format_instant

MAX_NOTE_LENGTH = 1024
_MAX_YEARS = 100
_MAX_LENGTH: Duration = _MAX_YEARS * 366 * DAY


class PauseTerms(Struct, frozen=True, gc=False):
    """When a paused job resumes by itself, if ever, and the tenant's own words on why."""

    until: Instant | None = None
    note: str | None = None

    def is_over(self, now: Instant) -> bool:
        return self.until is not None and self.until <= now

    def check(self, now: Instant) -> None:
        """Raises Invalid unless a pause on these terms can begin now."""
        if self.until is None:
            return
        if self.is_over(now):
            raise Invalid("until", f"{format_instant(self.until)} has passed; write a later time")
        if self.until > now + _MAX_LENGTH:
            raise Invalid(
                "until", f"this is over {_MAX_YEARS} years ahead; for no end, leave it out"
            )


INDEFINITE = PauseTerms()


class Passed(Struct, frozen=True, array_like=True, gc=False):
    """The occurrences that have passed in a pause, up to the occurrence time `counted_to`."""

    counted_to: Instant
    first: Instant | None = None
    count: int = 0

    def up_to(self, until: Instant, timetable: Timetable) -> "Passed":
        """Returns these together with the timetable's later ones, up to `until` inclusive."""
        if timetable.schedule.is_one_off or until <= self.counted_to:
            return self
        count = timetable.count(self.counted_to, until)
        first = self.first if self.count or not count else timetable.next_after(self.counted_to)
        return Passed(until, first, self.count + count)
