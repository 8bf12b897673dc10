"""The changes of a job's state. Each function returns the event, or None if nothing changes."""

from hashlib import blake2b
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from domain.errors import Invalid
from domain.job.calendar_pin import CalendarPin, pin_to
from domain.job.definition import Definition, Payload
from domain.job.events import (
    JobCompleted,
    JobCreated,
    JobDeleted,
    JobEvent,
    JobPaused,
    JobRedefined,
    JobReopened,
    JobReplanned,
    JobResumed,
)
from domain.job.fingerprint import fingerprint_input
from domain.job.http_rules import check_http_target
from domain.job.job import SCHEDULER, Job, PausedReason
from domain.job.pause import INDEFINITE, PauseTerms
from domain.job.target import HttpTarget, QueueTarget, masked_changes
from domain.named_calendar import NamedCalendar
from domain.run.run import Status as RunStatus
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable, set_at_after_edit, timetable_of
from domain.times import DAY, Duration, Instant, format_instant

# The `plans_after` of a one-off, which runs even if its time has passed.
_FROM_THE_START: Instant = -1
_NOT_PAUSED = {"paused_reason": None, "paused_until": None, "pause_note": None}


class Draft(Struct, frozen=True, gc=False):
    """The definition and payload that a request asks a job to have."""

    definition: Definition
    payload: Payload
    idempotency_key: str | None = None
    # The calendar that the definition's schedule names, as it is now.
    calendar: NamedCalendar | None = None
    # The request's trace context. It alone makes no new version.
    traceparent: str | None = None

    @property
    def calendar_pin(self) -> CalendarPin | None:
        return pin_to([self.calendar]) if self.calendar else None

    @property
    def fingerprint(self) -> bytes | None:
        """A digest that tells a repeat of this request from another. None if it has no key."""
        if self.idempotency_key is None:
            return None
        asked = fingerprint_input(self.definition), self.payload
        return _digest(msgpack.encode(asked, order="sorted"))


def create(
    tenant: str,
    job_id: str,
    draft: Draft,
    *,
    paused: bool,
    deleted: Job | None,
    now: Instant,
    retention: Duration,
) -> JobCreated:
    """Creates a job. Raises Invalid if its schedule would never run.

    `deleted` is the job that had this id before, if any. `retention` is how long ended runs stay in
    the event store.
    """
    definition = draft.definition.unmasked(None)
    days = draft.calendar.days if draft.calendar else None
    timetable = timetable_of(definition.schedule, now, tenant, job_id, days)
    _check_new(timetable, now, retention)
    job = Job(
        tenant=tenant,
        id=job_id,
        version=deleted.version + 1 if deleted else 1,
        status="paused" if paused else "active",
        definition=definition,
        payload_digest=_digest(draft.payload),
        created_at=max(now, deleted.created_at + 1) if deleted else now,
        updated_at=now,
        schedule_set_at=now,
        jitter_offset=timetable.offset,
        planned_at=now,
        plans_after=_FROM_THE_START if definition.schedule.is_one_off else now,
        paused_reason="requested" if paused else None,
        idempotency_key=draft.idempotency_key,
        fingerprint=draft.fingerprint,
        calendar=draft.calendar_pin,
        traceparent=draft.traceparent if definition.schedule.is_one_off else None,
    )
    return JobCreated(_with_fresh_pin(job), draft.payload)


def redefine(job: Job, draft: Draft, now: Instant, retention: Duration) -> JobRedefined | None:
    """Replaces a job's definition and payload. A masked header keeps its stored value."""
    definition = draft.definition.unmasked(job.definition)
    if isinstance(definition.target, HttpTarget) and definition.target != draft.definition.target:
        # The payload could not be checked against a Content-Type that was still masked.
        check_http_target(definition.target, draft.payload, "target")
    changed = replace(job, definition=definition, payload_digest=_digest(draft.payload))
    if draft.idempotency_key not in (None, job.idempotency_key):
        changed = replace(
            changed, idempotency_key=draft.idempotency_key, fingerprint=draft.fingerprint
        )
    if changed == job:
        return None
    if definition.schedule != job.definition.schedule:
        changed = replace(changed, calendar=draft.calendar_pin)
        changed = _with_new_schedule(changed, job.definition.schedule, now, retention)
        changed = replace(changed, traceparent=None)
        if passed := job.passed_by(now):
            changed = replace(changed, passed=replace(passed, counted_to=changed.plans_after))
    if draft.traceparent and definition.schedule.is_one_off:
        changed = replace(changed, traceparent=draft.traceparent)
    masked = masked_changes(job.definition.target, definition.target, "target")
    masked |= masked_changes(job.definition.notify, definition.notify, "on_failure.notify")
    return JobRedefined(
        _next_version(changed, now, masked_changes=tuple(sorted(masked))), draft.payload
    )


def pause(
    job: Job, reason: PausedReason, now: Instant, terms: PauseTerms = INDEFINITE
) -> JobPaused | None:
    """Pauses an active job. A request also replaces the terms of a pause that is in progress."""
    has_new_terms = job.status == "paused" and reason == "requested" and terms != job.pause_terms
    if job.status != "active" and not has_new_terms:
        return None
    return JobPaused(
        _next_version(
            job,
            now,
            status="paused",
            paused_reason=reason,
            paused_until=terms.until,
            pause_note=terms.note,
        )
    )


def resume(job: Job, now: Instant) -> JobResumed | None:
    """Resumes a paused job. Occurrences in the pause get no runs, except that of a one-off.

    A timed pause counts as having ended on time, however late this is called. So an occurrence that
    is due at `paused_until` or later gets a run, or meets the catch-up policy after an outage.
    """
    if job.status != "paused":
        return None
    last_paused = now if job.paused_until is None else min(now, job.paused_until - 1)
    plans_after = job.plans_after
    if not job.definition.schedule.is_one_off:
        plans_after = max(plans_after, last_paused - job.jitter_offset)
    return JobResumed(
        _next_version(
            job,
            now,
            status="active",
            **_NOT_PAUSED,
            planned_at=max(last_paused, job.planned_at),
            plans_after=plans_after,
            resumed_at=now,
        )
    )


def delete(job: Job, now: Instant) -> JobDeleted | None:
    if job.status == "deleted":
        return None
    return JobDeleted(_next_version(job, now, status="deleted", **_NOT_PAUSED))


def placeholder(tenant: str, job_id: str, version: int) -> Job:
    """Returns a dummy for a job whose stored state cannot be read, so that it can be deleted."""
    definition = Definition(Schedule(delay=0), QueueTarget("unreadable"))
    return Job(tenant, job_id, version, "paused", definition, b"", 0, 0, 0, 0, 0, 0)


def complete(job: Job, outcome: RunStatus | None, now: Instant) -> JobCompleted:
    """Marks a job that has nothing left to run. `outcome` is the status of its last run."""
    return JobCompleted(_next_version(job, now, status="completed", outcome=outcome))


def reopen(job: Job, now: Instant) -> JobReopened:
    """Makes a completed job active again, because it has an open run."""
    return JobReopened(_next_version(job, now, status="active", outcome=None))


def requested_by(event: JobEvent, subject: str | None) -> JobEvent:
    """Returns the event as a request's change. Without this, a change is the scheduler's own."""
    if event.job.changed_by == subject:
        return event
    return replace(event, job=replace(event.job, changed_by=subject))


def replan(job: Job, replans: int, now: Instant) -> JobReplanned:
    """Records one of `calendar_changes.later_states`, as the job's `replans`-th in a row."""
    return JobReplanned(_with_fresh_pin(_next_version(job, now), replans))


def _with_new_schedule(job: Job, former: Schedule, now: Instant, retention: Duration) -> Job:
    """Returns the job, which already has its new schedule, with the times that planning needs."""
    schedule = job.definition.schedule
    has_new_timing = schedule.timing != former.timing
    set_at = set_at_after_edit(former, schedule, job.schedule_set_at, now)
    timetable = timetable_of(schedule, set_at, job.tenant, job.id, job.timetable.calendar)
    if has_new_timing:
        _check_new(timetable, now, retention)
    elif schedule.is_one_off and job.status == "completed":
        # The job's only occurrence has had its run, so there is nothing to plan.
        return replace(job, jitter_offset=timetable.offset)
    else:
        timetable.require_occurrence_ahead(now)
    if schedule.is_one_off:
        plans_after = _FROM_THE_START
    elif has_new_timing and schedule.every and schedule.starts_at is None:
        plans_after = now
    else:
        # An occurrence whose time has passed is kept if its jitter has not run out yet.
        waiting_since = now - min(job.jitter_offset, timetable.offset)
        plans_after = max(waiting_since, job.plans_after, job.created_at)
    return replace(
        job,
        status="active" if job.status == "completed" else job.status,
        outcome=None,
        schedule_set_at=timetable.set_at,
        jitter_offset=timetable.offset,
        planned_at=now,
        plans_after=plans_after,
    )


def _check_new(timetable: Timetable, now: Instant, retention: Duration) -> None:
    """Raises Invalid if a new schedule would never run, or is a one-off too far in the past."""
    at = timetable.schedule.at
    if at is not None and at < now - retention:
        # An earlier run for that time may have been pruned, so it could run a second time.
        raise Invalid(
            "schedule.at",
            f"{format_instant(at)} is more than {retention / DAY:g} days ago;"
            ' to run the job now, write "delay_seconds": 0',
        )
    timetable.require_occurrence_ahead(now)


def _next_version(job: Job, now: Instant, **changes: Any) -> Job:
    changes.setdefault("masked_changes", ())
    changes.setdefault("changed_by", SCHEDULER)
    # The new `updated_at` no longer tells when a pause began.
    stays_paused = job.status == changes.get("status", job.status) == "paused"
    changes["passed"] = job.passed_so_far if stays_paused else None
    return _with_fresh_pin(replace(job, version=job.version + 1, updated_at=now, **changes))


def _with_fresh_pin(job: Job, replans: int = 0) -> Job:
    """Returns the job with the stored fields of its calendar's pin brought up to date."""
    if (pin := job.calendar) is None:
        return job
    fresh = CalendarPin(pin.version, job.first_occurrence(), replans)
    return replace(job, calendar=fresh.with_versions(pin.versions))


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()
