"""Events as they leave Postgres: one row each, with no payload and no secret.

A row holds its aggregate's whole state and version, so rows may be repeated and reordered. Field
names are those of the Kafka records and of ClickHouse's columns: add fields, with defaults only.
"""

from msgspec import Struct, json
from msgspec.structs import replace

from domain.ids import time_of
from domain.job.fields import masked
from domain.job.job import Job
from domain.job.target import type_of
from domain.limits import Limits
from domain.named_calendar import NamedCalendar
from domain.run.run import Run, Stretch
from domain.times import Duration, Instant

# The `skip_reason` that marks the row of an open stretch.
STRETCH = "stretch"


class RunRow(Struct, frozen=True, omit_defaults=True, gc=False):
    """Later times are distances from earlier ones, which take a tenth of the disk."""

    tenant: str
    job_id: str
    id: str
    version: int
    job_version: int
    target_type: str
    trigger: str
    status: str
    scheduled_at: Instant
    occurrences: int
    queue: str | None = None
    # From `scheduled_at`. The following occurrence's is 0 if there is none.
    due_after: Duration = 0
    following_after: Duration = 0
    # From when it was due to its first attempt, and to its next while it is retrying.
    lateness: Duration = 0
    retry_after: Duration = 0
    # From its first attempt, or with none from when it was due, to its end.
    duration: Duration = 0
    # The part of `duration` in which no attempt ran, if it had any.
    idle: Duration = 0
    cancel_requested: bool = False
    skip_reason: str | None = None
    # Of the latest attempt that has ended. The fields after it are of the latest attempt.
    error: str | None = None
    attempt: int = 0
    holder: str = ""
    # From the start of the first attempt.
    attempt_after: Duration = 0
    attempt_duration: Duration = 0
    outcome: str | None = None
    http_status: int | None = None
    output: str | None = None
    # These two are empty for None, since a column that can be null costs more to insert.
    waits_for: str = ""
    throttle: str = ""

    @property
    def has_setback(self) -> bool:
        """Its attempt ended without success, so a later version may show another in its place."""
        return self.outcome not in (None, "succeeded")


class JobRow(Struct, frozen=True, omit_defaults=True, gc=False):
    tenant: str
    job_id: str
    version: int
    status: str
    created_at: Instant
    updated_at: Instant
    planned_at: Instant
    jitter_offset: Duration
    # The `Job`, masked, as JSON. The fields after it repeat parts of it for SQL's sake.
    state: str
    target_type: str
    target: str
    timezone: str
    priority: str
    timeout: Duration
    max_attempts: int
    catch_up: str
    overlap: str
    delivery: str
    cron: str | None = None
    rrule: str | None = None
    every: Duration | None = None
    calendar: str | None = None
    first_occurrence: Instant | None = None
    paused_reason: str | None = None
    outcome: str | None = None
    description: str = ""
    labels: dict[str, str] = {}
    paused_until: Instant | None = None
    pause_note: str | None = None


class CalendarRow(Struct, frozen=True, gc=False):
    """One version of a calendar, with which queries compute its jobs' occurrences."""

    tenant: str
    name: str
    version: int
    changed_at: Instant
    # The `NamedCalendar`, as JSON.
    state: str


class LimitsRow(Struct, frozen=True, gc=False):
    """The limits of a throttle or, if `throttle` is empty, of the tenant itself."""

    tenant: str
    throttle: str
    version: int
    max_in_flight: int | None
    rate: float | None


class PollRow(Struct, frozen=True, gc=False):
    """When a worker last asked for a queue's runs. It comes from no event."""

    tenant: str
    queue: str
    worker: str
    polled_at: Instant


def limits_row(tenant: str, throttle: str, version: int, limits: Limits) -> LimitsRow:
    return LimitsRow(tenant, throttle, version, limits.max_in_flight, limits.max_starts_per_second)


def run_row(run: Run) -> RunRow:
    if run.stretch and run.is_open:
        return _stretch_row(run, run.stretch)
    attempt = run.attempt
    ended = run.claim.previous if run.claim else attempt
    start = run.started_at or run.due_at
    duration = run.ended_at - start if run.ended_at else 0
    worked = run.duration
    return RunRow(
        tenant=run.tenant,
        job_id=run.job_id,
        id=run.id,
        version=run.version,
        job_version=run.job_version,
        target_type=run.target_type,
        trigger=run.trigger,
        status=run.status,
        scheduled_at=run.scheduled_at,
        occurrences=run.occurrences,
        queue=run.queue,
        due_after=run.due_at - run.scheduled_at,
        following_after=run.following - run.scheduled_at if run.following else 0,
        lateness=start - run.due_at,
        retry_after=run.ready_at - run.due_at if run.status == "retrying" else 0,
        duration=duration,
        idle=0 if worked is None else duration - worked,
        cancel_requested=run.cancel_requested,
        skip_reason=run.why_skipped,
        error=ended.error if ended else None,
        attempt=attempt.number if attempt else 0,
        holder=attempt.holder if attempt else "",
        attempt_after=attempt.started_at - start if attempt else 0,
        attempt_duration=attempt.ended_at - attempt.started_at
        if attempt and attempt.ended_at
        else 0,
        outcome=attempt.outcome if attempt else None,
        http_status=attempt.http_status if attempt else None,
        output=attempt.output if attempt else None,
        waits_for=run.waits_for or "",
        throttle=run.throttle or "",
    )


def _stretch_row(run: Run, stretch: Stretch) -> RunRow:
    """It passes for withdrawn, which keeps it out of history. Only counts of what waits read it.

    `scheduled_at` is part of a row's key, so it stays at the time at which the stretch began.
    """
    began = time_of(run.id)
    return RunRow(
        tenant=run.tenant,
        job_id=run.job_id,
        id=run.id,
        version=run.version,
        job_version=run.job_version,
        target_type=run.target_type,
        trigger=run.trigger,
        status="withdrawn",
        scheduled_at=began,
        occurrences=stretch.timetable.count(run.scheduled_at - 1, stretch.until),
        due_after=run.due_at - began,
        following_after=stretch.until - began,
        skip_reason=STRETCH,
    )


def job_row(job: Job) -> JobRow:
    job = _masked(job)
    definition = job.definition
    return JobRow(
        tenant=job.tenant,
        job_id=job.id,
        version=job.version,
        status=job.status,
        created_at=job.created_at,
        updated_at=job.updated_at,
        planned_at=job.planned_at,
        jitter_offset=job.jitter_offset,
        state=json.encode(job).decode(),
        target_type=type_of(definition.target),
        target=definition.target.address,
        timezone=definition.schedule.timezone,
        priority=definition.priority,
        timeout=definition.timeout,
        max_attempts=definition.retry.max_attempts,
        catch_up=definition.catch_up,
        overlap=definition.overlap,
        delivery=definition.delivery,
        cron=definition.schedule.cron,
        rrule=definition.schedule.rrule,
        every=definition.schedule.every,
        calendar=definition.schedule.calendar,
        first_occurrence=job.calendar.first_occurrence if job.calendar else job.first_occurrence(),
        paused_reason=job.paused_reason,
        outcome=job.outcome,
        description=definition.description,
        labels=definition.labels,
        paused_until=job.paused_until,
        pause_note=job.pause_note,
    )


def job_of(state: str) -> Job:
    """The masked job in a row's `state`."""
    return json.decode(state, type=Job)


def calendar_row(calendar: NamedCalendar) -> CalendarRow:
    state = json.encode(calendar).decode()
    return CalendarRow(calendar.tenant, calendar.name, calendar.version, calendar.changed_at, state)


def calendar_of(state: str) -> NamedCalendar:
    """The calendar in a row's `state`."""
    return json.decode(state, type=NamedCalendar)


def _masked(job: Job) -> Job:
    # The fingerprint is a digest of header values, against which guesses could be tried.
    return replace(job, definition=masked(job.definition), fingerprint=None, traceparent=None)
