"""What a request to pause a job may ask for: an end, and a note."""

from msgspec import Struct

from domain.errors import Invalid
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
