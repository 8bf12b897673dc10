"""How a job changes. Each function gives the event, or None if there is nothing to change."""

from hashlib import blake2b
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from domain.errors import Invalid
from domain.job.definition import Definition, Payload
from domain.job.events import (
    JobCompleted,
    JobCreated,
    JobDeleted,
    JobPaused,
    JobRedefined,
    JobReopened,
    JobResumed,
)
from domain.job.http_rules import check_http_target
from domain.job.job import Job, PausedReason
from domain.job.target import HttpTarget, QueueTarget, masked_changes
from domain.run.run import Status as RunStatus
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable, timetable_of
from domain.times import DAY, Duration, Instant, format_instant

# A one-off runs even if its time has passed.
_FROM_THE_START: Instant = -1


class Draft(Struct, frozen=True, gc=False):
    """What a request says a job should be."""

    definition: Definition
    payload: Payload
    idempotency_key: str | None = None

    @property
    def fingerprint(self) -> bytes | None:
        if self.idempotency_key is None:
            return None
        asked = self.definition.fingerprinted, self.payload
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
    """`deleted` is the job that had this id before. `retention` is how long ended runs are kept."""
    definition = draft.definition.unmasked(None)
    timetable = timetable_of(definition.schedule, now, tenant, job_id)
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
    )
    return JobCreated(job, draft.payload)


def redefine(job: Job, draft: Draft, now: Instant, retention: Duration) -> JobRedefined | None:
    definition = draft.definition.unmasked(job.definition)
    if isinstance(definition.target, HttpTarget) and definition.target != draft.definition.target:
        # A masked Content-Type said nothing of what the payload must be.
        check_http_target(definition.target, draft.payload, "target")
    changed = replace(job, definition=definition, payload_digest=_digest(draft.payload))
    if draft.idempotency_key not in (None, job.idempotency_key):
        changed = replace(
            changed, idempotency_key=draft.idempotency_key, fingerprint=draft.fingerprint
        )
    if changed == job:
        return None
    if definition.schedule != job.definition.schedule:
        changed = _with_new_schedule(changed, job.definition.schedule, now, retention)
    masked = masked_changes(job.definition.target, definition.target, "target")
    masked |= masked_changes(job.definition.notify, definition.notify, "on_failure.notify")
    return JobRedefined(_next(changed, now, masked_changes=tuple(sorted(masked))), draft.payload)


def pause(job: Job, reason: PausedReason, now: Instant) -> JobPaused | None:
    if job.status != "active":
        return None
    return JobPaused(_next(job, now, status="paused", paused_reason=reason))


def resume(job: Job, now: Instant) -> JobResumed | None:
    if job.status != "paused":
        return None
    plans_after = job.plans_after
    if not job.definition.schedule.is_one_off:
        plans_after = max(plans_after, now - job.jitter_offset)
    return JobResumed(
        _next(
            job,
            now,
            status="active",
            paused_reason=None,
            planned_at=now,
            plans_after=plans_after,
            resumed_at=now,
        )
    )


def delete(job: Job, now: Instant) -> JobDeleted | None:
    if job.status == "deleted":
        return None
    return JobDeleted(_next(job, now, status="deleted", paused_reason=None))


def stand_in(tenant: str, job_id: str, version: int) -> Job:
    """Takes the place of a job of which nothing can be read, so that it can be deleted."""
    definition = Definition(Schedule(delay=0), QueueTarget("unreadable"))
    return Job(tenant, job_id, version, "paused", definition, b"", 0, 0, 0, 0, 0, 0)


def complete(job: Job, outcome: RunStatus | None, now: Instant) -> JobCompleted:
    return JobCompleted(_next(job, now, status="completed", outcome=outcome))


def reopen(job: Job, now: Instant) -> JobReopened:
    return JobReopened(_next(job, now, status="active", outcome=None))


def _with_new_schedule(job: Job, former: Schedule, now: Instant, retention: Duration) -> Job:
    schedule = job.definition.schedule
    anew = schedule.timing != former.timing
    timetable = timetable_of(schedule, now if anew else job.schedule_set_at, job.tenant, job.id)
    if anew:
        _check_new(timetable, now, retention)
    elif schedule.is_one_off and job.status == "completed":
        # Its only occurrence has had its run.
        return replace(job, jitter_offset=timetable.offset)
    else:
        timetable.require_occurrence_ahead(now)
    if schedule.is_one_off:
        plans_after = _FROM_THE_START
    elif anew and schedule.every and schedule.starts_at is None:
        plans_after = now
    else:
        # An occurrence that only waits out its jitter is not past.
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
    at = timetable.schedule.at
    if at is not None and at < now - retention:
        # Its run may have been pruned, so nothing could stop it from running twice.
        raise Invalid(
            "schedule.at",
            f"{format_instant(at)} is more than {retention / DAY:g} days ago;"
            ' to run the job now, write "delay_seconds": 0',
        )
    timetable.require_occurrence_ahead(now)


def _next(job: Job, now: Instant, **changes: Any) -> Job:
    changes.setdefault("masked_changes", ())
    return replace(job, version=job.version + 1, updated_at=now, **changes)


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()
