"""Computes a job's occurrences from its schedule, for the planner and the read side alike."""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import Invalid
from domain.schedule.calendar import Calendar
from domain.schedule.recurrences.building import recurrence_of, spacing_of
from domain.schedule.recurrences.pattern import MAX_SEARCHED_DAYS, SearchLimitReached
from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, local_moment
from domain.schedule.windows import Window, windows
from domain.schedule.wording.quoting import quote
from domain.times import DAY, Duration, Instant, format_instant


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
        # Leaving out a `set_at` that makes no difference lets jobs share the cached result.
        counts_from_set_at = schedule.delay is not None or (
            (schedule.every or schedule.count) and schedule.starts_at is None
        )
        return _next_after(schedule, self.set_at if counts_from_set_at else 0, self.calendar, after)

    def between(self, after: Instant, until: Instant) -> Iterator[Instant]:
        """Yields the occurrences in (after, until], oldest first."""
        while (occurrence := self.next_after(after)) is not None and occurrence <= until:
            yield occurrence
            after = occurrence

    def count(self, after: Instant, until: Instant) -> int:
        """Counts the occurrences in (after, until], at a cost for each day and not for each one."""
        schedule, set_at, calendar = self.schedule, self.set_at, self.calendar
        if schedule.count is not None:
            after = max(after, _counted_after(schedule, set_at))
            until = _last_counted_by(schedule, set_at, calendar, until)
        return recurrence_of(schedule, set_at, calendar).count_in(windows(schedule, after, until))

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
        return spacing_of(self.schedule)

    def clipped(self, after: Instant, until: Instant) -> "Timetable":
        """Returns a timetable that is the same in (after, until], and holds fewer closed dates."""
        if self.calendar is None:
            return self
        if self.schedule.count is not None:
            after = min(after, _counted_after(self.schedule, self.set_at))
        return replace(self, calendar=self.calendar.clipped(after, until))

    def local_time(self, instant: Instant) -> str:
        """Formats an instant in the schedule's zone: `2027-01-04T02:00:00.000-06:00`."""
        return local_moment(self.schedule.timezone, instant).isoformat(timespec="milliseconds")

    def require_occurrence_ahead(self, now: Instant) -> None:
        """Raises Invalid if the schedule would never run. A one-off in the past still runs."""
        schedule = self.schedule
        self._require_live_rule()
        uncounted = self if schedule.count is None else self._with(count=None)
        if (found := uncounted.next_after(-1 if schedule.is_one_off else now)) is not None:
            last = self._require_count_in_reach()
            if last is None or found <= last:
                return
            since = format_instant(
                self.set_at if schedule.starts_at is None else schedule.starts_at
            )
            raise Invalid(
                "schedule.count",
                f"is used up by the occurrences since {since}; raise it, or set a later starts_at",
            )
        self._require_live_cron(now)
        if schedule.ends_at is not None and schedule.ends_at <= now:
            raise Invalid(
                "schedule.ends_at",
                f"{format_instant(schedule.ends_at)} has passed; write a later time, or none",
            )
        if schedule.calendar and self._with(calendar=None, count=None).next_after(now) is not None:
            raise Invalid(
                "schedule.calendar",
                f"{quote(schedule.calendar)} leaves the schedule no occurrence ahead; "
                "choose open days, or another on_closed_day",
            )
        if schedule.rrule and self._bare.next_after(now) is None:
            raise Invalid(
                "schedule.rrule",
                f"{quote(schedule.rrule)} has no occurrence ahead; extend its COUNT or UNTIL",
            )
        raise Invalid(
            "schedule", "has no occurrence ahead; widen starts_at and ends_at, or shorten except"
        )

    def require_sound(self, after: Instant) -> None:
        """Raises Invalid for a schedule that is wrong in itself, and has not merely ended."""
        self._require_live_cron(after)
        self._require_live_rule()
        if self.schedule.count and self._with(count=None).next_after(after) is not None:
            self._require_count_in_reach()

    def _require_count_in_reach(self) -> Instant | None:
        """Returns the occurrence at which `count` ends the schedule, if it does.

        Raises Invalid if finding it would come to take too long as the job ages.
        """
        schedule = self.schedule
        if schedule.count is None:
            return None
        counted = windows(schedule, _counted_after(schedule, self.set_at), LAST_OCCURRENCE)
        recurrence = recurrence_of(schedule, self.set_at, self.calendar)
        try:
            return recurrence.nth_in(counted, schedule.count, is_limited=True)
        except SearchLimitReached:
            raise Invalid(
                "schedule.count",
                f"is not reached in about {MAX_SEARCHED_DAYS:,} of the schedule's days; "
                "write a smaller one, or ends_at",
            ) from None

    def _require_live_cron(self, after: Instant) -> None:
        """Raises Invalid if the cron expression, even without bounds, never fires after `after`."""
        cron, zone = self.schedule.cron, self.schedule.timezone
        if cron and self._bare.next_after(after) is None:
            raise Invalid(
                "schedule.cron",
                f"{quote(cron)} never fires after {format_instant(after)}; check that its years "
                f"are not over, and that the clocks in {zone} do not skip its times",
            )

    def _require_live_rule(self) -> None:
        """Raises Invalid if the recurrence rule has no occurrence at all, not even a past one."""
        rrule = self.schedule.rrule
        if rrule and self._bare.next_after(-1) is None:
            raise Invalid(
                "schedule.rrule",
                f"{quote(rrule)} never fires; check that its dates exist, that its INTERVAL "
                "reaches them from starts_at, and that any UNTIL is not before starts_at",
            )

    @property
    def _bare(self) -> "Timetable":
        """The cron expression or the rule alone, with nothing that leaves occurrences out."""
        schedule = self.schedule
        start = schedule.starts_at if schedule.rrule else None
        bare = Schedule(
            cron=schedule.cron, rrule=schedule.rrule, timezone=schedule.timezone, starts_at=start
        )
        return Timetable(bare, self.set_at, 0)

    def _with(self, **changes: Any) -> "Timetable":
        return replace(self, schedule=replace(self.schedule, **changes))


# This is cached because jobs that share a schedule repeat the same calls.
@lru_cache(maxsize=4096)
def _next_after(
    schedule: Schedule, set_at: Instant, calendar: Calendar | None, after: Instant
) -> Instant | None:
    if schedule.count is not None:
        after = max(after, _counted_after(schedule, set_at))
    recurrence = recurrence_of(schedule, set_at, calendar)
    found = recurrence.first_in(windows(schedule, after, LAST_OCCURRENCE))
    if found is None or schedule.count is None:
        return found
    return found if _last_counted_by(schedule, set_at, calendar, found) == found else None


def _counted_after(schedule: Schedule, set_at: Instant) -> Instant:
    """Returns the instant after which occurrences count towards the schedule's `count`."""
    return set_at if schedule.starts_at is None else schedule.starts_at - 1


def _last_counted_by(
    schedule: Schedule, set_at: Instant, calendar: Calendar | None, until: Instant
) -> Instant:
    """Returns the last occurrence that `count` allows, or `until` if that comes first."""
    after = _counted_after(schedule, set_at)
    # The span is rounded up to a power of two, so that successive calls share a cached result.
    span = 1 << max(until - after, DAY).bit_length()
    last = _last_counted_in(schedule, set_at, calendar, (after, after + span))
    return until if last is None else min(last, until)


@lru_cache(maxsize=4096)
def _last_counted_in(
    schedule: Schedule, set_at: Instant, calendar: Calendar | None, span: Window
) -> Instant | None:
    assert schedule.count is not None
    recurrence = recurrence_of(schedule, set_at, calendar)
    return recurrence.nth_in(windows(schedule, *span), schedule.count, is_limited=False)


def set_at_after_edit(
    former: Schedule, schedule: Schedule, set_at: Instant, now: Instant
) -> Instant:
    """Returns when a job's schedule counts as set, once it has been edited at `now`."""
    if schedule.timing != former.timing:
        return now
    if former.count is None and schedule.count is not None and now > set_at:
        # A new count starts now. A fixed rate keeps its times, so it goes back to its latest one.
        return now - (now - set_at) % schedule.every if schedule.every else now
    return set_at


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
