"""Builds each kind of new run, and copies a job's routing settings into its runs."""

from msgspec.structs import replace

from domain.errors import Invalid
from domain.ids import run_id
from domain.job.definition import Payload, Priority
from domain.job.http_rules import body_of
from domain.job.job import Job
from domain.job.target import HttpTarget, QueueTarget, Target, type_of
from domain.run.run import Run, Stretch, Trigger
from domain.times import Instant

MAX_BACKFILLED = 10_000
# A notice that runs are late must not wait behind those very runs.
_NOTICE_PRIORITY: Priority = "high"


def occurrence_id(job: Job, at: Instant) -> str:
    """Returns the id of the run for the job's occurrence `at`, whether or not that run exists."""
    return run_id(at, _job_identity(job))


def occurrence(job: Job, at: Instant, due_at: Instant, following: Instant | None) -> Run:
    """Returns the run for the job's occurrence `at`. `following` is the occurrence after it."""
    target = job.definition.target
    return _new(job, occurrence_id(job, at), "schedule", target, at, due_at, following)


def stretch(job: Job, first: Instant, until: Instant, following: Instant | None) -> Run:
    """Returns the placeholder run for the job's occurrences from `first` to `until`, inclusive."""
    run = occurrence(job, first, first + job.jitter_offset, following)
    return replace(
        run,
        id=run_id(first, f"{_job_identity(job)}/stretch/{job.planned_at}"),
        status="stretch",
        stretch=Stretch(job.timetable.clipped(first - 1, following or until), until),
    )


def skipped_in_pause(job: Job, first: Instant, count: int, now: Instant) -> Run:
    """Returns the one skipped run for a pause's `count` occurrences. `job` has just been resumed.

    Its id has the time of the resume, so that history keeps it however long the pause was.
    """
    id = run_id(now, f"{_job_identity(job)}/paused/{job.version}")
    run = _new(
        job, id, "schedule", job.definition.target, first, min(first + job.jitter_offset, now)
    )
    return replace(run, status="skipped", ended_at=now, occurrences=count, missable=False)


def triggered(
    job: Job,
    request: str,
    key: str | None,
    now: Instant,
    payload: Payload | None = None,
    traceparent: str | None = None,
) -> Run:
    """Returns a manual run that is due now. `request` is random text that makes its id unique.

    Raises Invalid if the run has a `payload` of its own that the job's target cannot be sent.
    """
    target = job.definition.target
    if payload is not None and isinstance(target, HttpTarget):
        body_of(target, payload)
    return replace(
        _new(job, run_id(now, request), "manual", target, now, now),
        idempotency_key=key,
        payload_size=None if payload is None else len(payload),
        traceparent=traceparent,
    )


def backfilled(job: Job, start: Instant, end: Instant, request: str, now: Instant) -> list[Run]:
    """Returns a background run for each past occurrence from `start` up to, but excluding, `end`.

    `request` is random text that makes their ids unique. Raises Invalid if the range is empty or
    has too many occurrences.
    """
    if end <= start:
        raise Invalid("to", '"to" must be later than "from"')
    runs: list[Run] = []
    timetable = job.timetable
    if job.calendar and job.calendar.versions:
        # A completed job's pin stays behind, if the later versions give it no occurrence ahead.
        timetable = replace(timetable, calendar=job.calendar.versions[-1].days)
    for at in timetable.between(start - 1, min(end - 1, now)):
        if len(runs) == MAX_BACKFILLED:
            raise Invalid(
                "to", f"the range has more than {MAX_BACKFILLED:,} occurrences; split it up"
            )
        run = _new(job, run_id(now, f"{request}/{at}"), "backfill", job.definition.target, at, now)
        runs.append(replace(run, background=True))
    return runs


def notice(job: Job, target: Target, payload: Payload, cause: str, now: Instant) -> Run:
    """Returns the run that delivers a notice. `cause` makes its id unique."""
    run = _new(job, run_id(now, cause), "notification", target, now, now)
    return replace(run, notice=payload, priority=_NOTICE_PRIORITY)


def target_of(run: Run, job: Job) -> Target | None:
    """Returns where the run goes, or None for a notice whose job no longer has a notify target."""
    return job.definition.notify if run.notice else job.definition.target


def traceparent_of(run: Run, job: Job) -> str | None:
    """Returns the trace context that goes with the run: its trigger's, or its one-off's write's."""
    return job.traceparent if job.traceparent and run.is_occurrence else run.traceparent


def routed(run: Run, job: Job, target: Target) -> Run:
    """Returns the run with the job's present target, priority, expiry, throttle and `late_at`.

    It returns the very same object if the run already has them.
    """
    definition = job.definition
    priority = _NOTICE_PRIORITY if run.notice else definition.priority
    route = type_of(target), _queue(target), priority, run.start_by_under(definition)
    late_at = run.late_at_under(definition)
    throttle = None if run.notice else definition.throttle
    stored = run.target_type, run.queue, run.priority, run.start_by
    if route == stored and throttle == run.throttle and late_at == run.late_at:
        return run
    return replace(
        run,
        job_version=job.version,
        target_type=route[0],
        queue=route[1],
        priority=route[2],
        start_by=route[3],
        throttle=throttle,
        late_at=late_at,
    )


def _new(
    job: Job,
    id: str,
    trigger: Trigger,
    target: Target,
    scheduled_at: Instant,
    due_at: Instant,
    following: Instant | None = None,
) -> Run:
    return Run(
        id,
        1,
        job.tenant,
        job.id,
        job.created_at,
        job.version,
        trigger,
        "waiting",
        scheduled_at,
        due_at,
        due_at,
        type_of(target),
        _queue(target),
        job.definition.priority,
        following,
        trigger == "schedule" and due_at >= job.planned_at,
        throttle=None if trigger == "notification" else job.definition.throttle,
    )


def _queue(target: Target) -> str | None:
    return target.queue if isinstance(target, QueueTarget) else None


def _job_identity(job: Job) -> str:
    """Returns text that tells the job from every other, even from a deleted one with its id."""
    return f"{job.tenant}/{job.id}/{job.created_at}"
