"""The state of a job. The functions in `lifecycle.py` change it."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.ids import calendar_stream, job_stream
from domain.job.calendar_pin import CalendarPin
from domain.job.definition import Definition
from domain.job.pause import Passed, PauseTerms
from domain.run.run import Status as RunStatus
from domain.schedule.timetable import Timetable
from domain.times import Duration, Instant

Status: TypeAlias = Literal["active", "paused", "completed", "deleted"]
# The statuses that the API shows. To its callers a deleted job does not exist.
LIVE_STATUSES: tuple[Status, ...] = ("active", "paused", "completed")
# How a job's runs are doing. The read side works it out, in `queries/health.py`.
Health: TypeAlias = Literal["failing", "late", "ok"]
HEALTHS: tuple[Health, ...] = ("failing", "late", "ok")
PausedReason: TypeAlias = Literal["requested", "failures"]
# The author of the changes that no request asked for.
SCHEDULER = "tickwell"
# The highest version that the event store can hold.
MAX_VERSION = 2**31 - 1


class Job(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One version of a tenant's job: its definition, its status, and when its schedule was set."""

    tenant: str
    id: str
    version: int
    status: Status
    definition: Definition
    payload_digest: bytes
    # This also tells the job from an earlier, deleted one that had the same id.
    created_at: Instant
    updated_at: Instant
    # An interval or a delay counts from this time, unless the schedule has a start of its own.
    schedule_set_at: Instant
    # Each run is due this long after its occurrence.
    jitter_offset: Duration
    # When the schedule was last changed or resumed.
    planned_at: Instant
    # Only occurrences after this time get runs from the present schedule.
    plans_after: Instant
    paused_reason: PausedReason | None = None
    # How the last run of a completed job ended.
    outcome: RunStatus | None = None
    idempotency_key: str | None = None
    # A digest of the request that set the key, which tells a repeat of it from another request.
    fingerprint: bytes | None = None
    # The fields whose secret parts this version changed, since history cannot show that itself.
    # A digest of the secrets would show a change too, but guesses could be tried against it.
    masked_changes: tuple[str, ...] = ()
    # Failures from before this time do not count towards `pause_after`.
    resumed_at: Instant | None = None
    # Who made this version: the subject of a request's access token, or `SCHEDULER`.
    changed_by: str | None = None
    # It is set exactly when the schedule names a calendar.
    calendar: CalendarPin | None = None
    # When a paused job resumes by itself, and what was said about the pause.
    paused_until: Instant | None = None
    pause_note: str | None = None
    # The W3C trace context of the write of a one-off, which goes with its run.
    traceparent: str | None = None
    # What has passed in the pause. It is None unless the job was changed while it was paused.
    passed: Passed | None = None

    @property
    def passed_so_far(self) -> Passed:
        """For a paused job, the occurrences that have been counted as passed in its pause."""
        return self.passed or Passed(max(self.updated_at - self.jitter_offset, self.plans_after))

    def passed_by(self, time: Instant) -> Passed | None:
        """Counts what has passed in the pause, if any, before a change replaces the timetable."""
        if self.status != "paused":
            return None
        return self.passed_so_far.up_to(time - self.jitter_offset, self.timetable)

    @property
    def pause_terms(self) -> PauseTerms:
        return PauseTerms(self.paused_until, self.pause_note)

    @property
    def stream(self) -> str:
        """The id of the job's event stream, which is also its key in the working tables."""
        return job_stream(self.tenant, self.id)

    @property
    def calendar_stream(self) -> str | None:
        name = self.definition.schedule.calendar
        return None if name is None else calendar_stream(self.tenant, name)

    @property
    def timetable(self) -> Timetable:
        days = self.calendar.days if self.calendar else None
        return Timetable(self.definition.schedule, self.schedule_set_at, self.jitter_offset, days)

    @property
    def equivalent_versions(self) -> range:
        """This version and the earlier ones from which only changes of its calendar led to it."""
        return range(
            self.version - (self.calendar.replans if self.calendar else 0), self.version + 1
        )

    @property
    def ended_at(self) -> Instant | None:
        return self.updated_at if self.status in ("completed", "deleted") else None

    def first_occurrence(self) -> Instant | None:
        """Returns the occurrence at which planning starts once the schedule is set or resumed."""
        return self.timetable.next_after(self.plans_after) if self.status == "active" else None

    def next_run_at(self, now: Instant) -> Instant | None:
        """Returns when the next occurrence is due, with its jitter, or None if none will be."""
        if self.status != "active":
            return None
        occurrence = self.timetable.next_after(max(self.plans_after, now - self.jitter_offset))
        return None if occurrence is None else occurrence + self.jitter_offset
