"""Computes a job's occurrences from its schedule, for the planner and the read side alike."""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256

from msgspec import Struct

from domain.errors import Invalid
from domain.schedule.calendar import Calendar
from domain.schedule.closed_days import OnOpenDays
from domain.schedule.cron.zoned import zoned_cron
from domain.schedule.recurrence import FixedRate, Once, Recurrence
from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, local_moment
from domain.schedule.windows import windows
from domain.schedule.wording.quoting import quote
from domain.times import Duration, Instant, format_instant


class Timetable(Struct, frozen=True, array_like=True, gc=False):
    """A schedule together with when it was set on a job, and that job's jitter offset.

    Its methods take and return nominal times: a run is due `offset` after its nominal time.
    Occurrences before `set_at` exist, so that they can be backfilled, but are never planned.
    """

    schedule: Schedule
    set_at: Instant
    offset: Duration
    # The calendar that the schedule names. Occurrences cannot be computed without it.
    calendar: Calendar | None = None

    def next_after(self, after: Instant) -> Instant | None:
        """Returns the first occurrence strictly after `after`."""
        schedule = self.schedule
        counts_from_set_at = schedule.delay is not None or (
            schedule.every and not schedule.starts_at
        )
        return _next_after(schedule, self.set_at if counts_from_set_at else 0, self.calendar, after)

    def between(self, after: Instant, until: Instant) -> Iterator[Instant]:
        """Yields the occurrences in (after, until], oldest first."""
        while (occurrence := self.next_after(after)) is not None and occurrence <= until:
            yield occurrence
            after = occurrence

    def count(self, after: Instant, until: Instant) -> int:
        """Counts the occurrences in (after, until], at a cost for each day and not for each one."""
        return self._recurrence.count_in(windows(self.schedule, after, until))

    def last(self, after: Instant, until: Instant) -> Instant | None:
        """Returns the latest occurrence in (after, until]."""
        # Look back in doubling strides, then halve the stride that holds an occurrence.
        stride = self.spacing or until - after
        while not (found := self.count(start := max(until - stride, after), until)):
            if start == after:
                return None
            until, stride = start, stride * 2
        while found > 1:
            middle = (start + until) // 2
            if later := self.count(middle, until):
                start, found = middle, later
            else:
                until = middle
        return self.next_after(start)

    @property
    def spacing(self) -> Duration | None:
        """The average gap between occurrences, ignoring exceptions, or None for a one-off."""
        return _spacing(self.schedule)

    def local_time(self, instant: Instant) -> str:
        """Formats an instant in the schedule's zone: `2027-01-04T02:00:00.000-06:00`."""
        return local_moment(self.schedule.timezone, instant).isoformat(timespec="milliseconds")

    def require_occurrence_ahead(self, now: Instant) -> None:
        """Raises Invalid if the schedule would never run. A one-off in the past still runs."""
        schedule = self.schedule
        if self.next_after(-1 if schedule.is_one_off else now) is not None:
            return
        self.require_live_cron(now)
        if schedule.ends_at is not None and schedule.ends_at <= now:
            raise Invalid(
                "schedule.ends_at",
                f"{format_instant(schedule.ends_at)} has passed; write a later time, or none",
            )
        raise Invalid(
            "schedule", "has no occurrence ahead; widen starts_at and ends_at, or shorten except"
        )

    def require_live_cron(self, after: Instant) -> None:
        """Raises Invalid if the cron expression, even without bounds, never fires after `after`."""
        cron, zone = self.schedule.cron, self.schedule.timezone
        unbounded = Timetable(Schedule(cron=cron, timezone=zone), self.set_at, 0)
        if cron and unbounded.next_after(after) is None:
            raise Invalid(
                "schedule.cron",
                f"{quote(cron)} never fires after {format_instant(after)}; check that its years "
                f"are not over, and that the clocks in {zone} do not skip its times",
            )

    @property
    def _recurrence(self) -> Recurrence:
        schedule = self.schedule
        if schedule.calendar is None:
            return self._plain_recurrence
        if self.calendar is None:
            raise LookupError(f"the calendar '{schedule.calendar}' was not loaded")
        return OnOpenDays(self._plain_recurrence, schedule, self.calendar)

    @property
    def _plain_recurrence(self) -> Recurrence:
        schedule = self.schedule
        if schedule.cron is not None:
            return zoned_cron(schedule.cron, schedule.timezone)
        if schedule.every is not None:
            anchor = self.set_at if schedule.starts_at is None else schedule.starts_at
            return FixedRate(anchor, schedule.every)
        return Once(self.set_at + (schedule.delay or 0) if schedule.at is None else schedule.at)


# The next two functions are cached because jobs that share a schedule repeat the same calls.
@lru_cache(maxsize=4096)
def _next_after(
    schedule: Schedule, set_at: Instant, calendar: Calendar | None, after: Instant
) -> Instant | None:
    recurrence = Timetable(schedule, set_at, 0, calendar)._recurrence
    return recurrence.first_in(windows(schedule, after, LAST_OCCURRENCE))


@lru_cache(maxsize=1024)
def _spacing(schedule: Schedule) -> Duration | None:
    return Timetable(schedule, 0, 0)._plain_recurrence.spacing


def timetable_of(
    schedule: Schedule, set_at: Instant, tenant: str, job_id: str, calendar: Calendar | None = None
) -> Timetable:
    """Returns a job's timetable, with a jitter offset derived from its tenant and id."""
    if not schedule.jitter:
        return Timetable(schedule, set_at, 0, calendar)
    # This formula must not change, or each job's due times would move at its next edit.
    digest = sha256(f"{tenant}/{job_id}".encode()).digest()
    return Timetable(
        schedule, set_at, int.from_bytes(digest[:8], "big") % schedule.jitter, calendar
    )
