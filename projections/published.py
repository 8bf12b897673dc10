"""Events as they leave Postgres: one row each, with no payload and no secret.

A row holds its aggregate's whole state and version, so rows may be repeated and reordered. Field
names are those of the Kafka records and of ClickHouse's columns: add fields, with defaults only.
"""

from msgspec import Struct, json
from msgspec.structs import replace

from domain.job.job import Job
from domain.job.target import MASK, HttpTarget, QueueTarget, Target, type_of
from domain.run.run import Run
from domain.times import Duration, Instant


class RunRow(Struct, frozen=True, omit_defaults=True, gc=False):
    tenant: str
    job_id: str
    id: str
    version: int
    job_version: int
    target_type: str
    trigger: str
    status: str
    scheduled_at: Instant
    due_at: Instant
    occurrences: int
    queue: str | None = None
    following: Instant | None = None
    cancel_requested: bool = False
    started_at: Instant | None = None
    ended_at: Instant | None = None
    next_attempt_at: Instant | None = None
    skip_reason: str | None = None
    # Of the latest attempt that has ended. The fields after it are of the latest attempt.
    error: str | None = None
    attempt: int = 0
    holder: str = ""
    attempt_started_at: Instant | None = None
    attempt_ended_at: Instant | None = None
    outcome: str | None = None
    http_status: int | None = None
    output: str | None = None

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
    every: Duration | None = None
    first_occurrence: Instant | None = None
    paused_reason: str | None = None
    outcome: str | None = None
    description: str = ""
    labels: dict[str, str] = {}


def run_row(run: Run) -> RunRow:
    attempt = run.attempt
    ended = run.claim.previous if run.claim else attempt
    return RunRow(
        run.tenant,
        run.job_id,
        run.id,
        run.version,
        run.job_version,
        run.target_type,
        run.trigger,
        run.status,
        run.scheduled_at,
        run.due_at,
        run.occurrences,
        run.queue,
        run.following,
        run.cancel_requested,
        run.started_at,
        run.ended_at,
        run.ready_at if run.status == "retrying" else None,
        run.skip_reason,
        ended.error if ended else None,
        attempt.number if attempt else 0,
        attempt.holder if attempt else "",
        attempt.started_at if attempt else None,
        attempt.ended_at if attempt else None,
        attempt.outcome if attempt else None,
        attempt.http_status if attempt else None,
        attempt.output if attempt else None,
    )


def job_row(job: Job) -> JobRow:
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
        state=json.encode(_masked(job)).decode(),
        target_type=type_of(definition.target),
        target=_address(definition.target),
        timezone=definition.schedule.timezone,
        priority=definition.priority,
        timeout=definition.timeout,
        max_attempts=definition.retry.max_attempts,
        catch_up=definition.catch_up,
        overlap=definition.overlap,
        delivery=definition.delivery,
        cron=definition.schedule.cron,
        every=definition.schedule.every,
        first_occurrence=job.first_occurrence(),
        paused_reason=job.paused_reason,
        outcome=job.outcome,
        description=definition.description,
        labels=definition.labels,
    )


def job_of(state: str) -> Job:
    """The masked job in a row's `state`."""
    return json.decode(state, type=Job)


def _masked(job: Job) -> Job:
    on_failure = job.definition.on_failure
    if on_failure and on_failure.notify:
        on_failure = replace(on_failure, notify=_masked_target(on_failure.notify))
    target = _masked_target(job.definition.target)
    definition = replace(job.definition, target=target, on_failure=on_failure)
    # The fingerprint is a digest of header values, against which guesses could be tried.
    return replace(job, definition=definition, fingerprint=None)


def _masked_target(target: Target) -> Target:
    if isinstance(target, HttpTarget):
        return replace(target, headers=dict.fromkeys(target.headers, MASK))
    return target


def _address(target: Target) -> str:
    if isinstance(target, HttpTarget):
        return target.url
    return target.queue if isinstance(target, QueueTarget) else target.topic
