"""The port for calendars, and for the jobs that name them. Both are named by their stream ids."""

from collections.abc import Collection
from typing import Protocol

from domain.job.job import Job
from domain.named_calendar import NamedCalendar


class Calendars(Protocol):
    """The present state of each calendar, and how far its changes have reached its jobs."""

    def read(self, stream: str, *, lock: bool = False) -> NamedCalendar | None: ...

    def lock_existing(self, streams: Collection[str]) -> dict[str, NamedCalendar]:
        """Returns the calendars that exist, which cannot be deleted until this transaction ends."""

    def page(self, tenant: str, after: str, limit: int) -> list[NamedCalendar]:
        """Returns the tenant's calendars whose names sort after `after`, in that order."""

    def count(self, tenant: str) -> int: ...

    def attach_to(self, jobs: Collection[Job]) -> dict[str, Job]:
        """Returns the jobs that name a calendar, by stream id, with its versions loaded."""

    def jobs_behind(self, stream: str, version: int, limit: int) -> list[str]:
        """Returns up to `limit` of the calendar's jobs that `version` has not reached.

        Those that are furthest behind come first.
        """

    def mark_reached(self, calendar: NamedCalendar, jobs: Collection[str]) -> None:
        """Records that this version of the calendar has reached those locked jobs."""

    def next_pending(self, after_tenant: str) -> tuple[str, str] | None:
        """Returns the first tenant after that one with a change still to apply, and its calendar.

        Of the tenant's calendars, it is the one that has waited longest for its turn.
        """

    def end_turn(self, stream: str) -> None:
        """Sends the calendar to the back of its tenant's line, or out of it if no job is behind."""
