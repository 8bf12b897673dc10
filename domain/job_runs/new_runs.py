"""The runs that a job can have, as they are at first, and where each is to go."""

from msgspec.structs import replace

from domain.errors import Invalid
from domain.ids import run_id
from domain.job.definition import Payload
from domain.job.job import Job
from domain.job.target import QueueTarget, Target, type_of
from domain.run.run import Run, Stretch, Trigger
from domain.times import Instant

MAX_BACKFILLED = 10_000


def occurrence_id(job: Job, at: Instant) -> str:
    return run_id(at, _life(job))


def occurrence(job: Job, at: Instant, due_at: Instant, following: Instant | None) -> Run:
    target = job.definition.target
    return _new(job, occurrence_id(job, at), "schedule", target, at, due_at, following)


def stretch(job: Job, first: Instant, until: Instant, following: Instant | None) -> Run:
    run = occurrence(job, first, first + job.jitter_offset, following)
    return replace(
        run,
        id=run_id(first, f"{_life(job)}/stretch/{job.planned_at}"),
        status="stretch",
        stretch=Stretch(job.timetable, until),
    )


def triggered(job: Job, request: str, key: str | None, now: Instant) -> Run:
    run = _new(job, run_id(now, request), "manual", job.definition.target, now, now)
    return replace(run, idempotency_key=key)


def backfilled(job: Job, start: Instant, end: Instant, request: str, now: Instant) -> list[Run]:
    """One run for each past occurrence from `start` up to, but not including, `end`."""
    if end <= start:
        raise Invalid("to", '"to" must be later than "from"')
    runs: list[Run] = []
    for at in job.timetable.between(start - 1, min(end - 1, now)):
        if len(runs) == MAX_BACKFILLED:
            raise Invalid(
                "to", f"the range has more than {MAX_BACKFILLED:,} occurrences; split it up"
            )
        run = _new(job, run_id(now, f"{request}/{at}"), "backfill", job.definition.target, at, now)
        runs.append(replace(run, background=True))
    return runs


def notice(job: Job, target: Target, payload: Payload, cause: str, now: Instant) -> Run:
    return replace(_new(job, run_id(now, cause), "notification", target, now, now), notice=payload)


def target_of(run: Run, job: Job) -> Target | None:
    return job.definition.notify if run.notice else job.definition.target


def routed(run: Run, job: Job, target: Target) -> Run:
    """The run as the job's present definition would have it; the same object if nothing differs."""
    definition = job.definition
    route = type_of(target), _queue(target), definition.priority, run.start_by_under(definition)
    throttle = None if run.notice else definition.throttle
    stored = run.target_type, run.queue, run.priority, run.start_by
    if route == stored and throttle == run.throttle:
        return run
    return replace(
        run,
        job_version=job.version,
        target_type=route[0],
        queue=route[1],
        priority=route[2],
        start_by=route[3],
        throttle=throttle,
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


def _life(job: Job) -> str:
    return f"{job.tenant}/{job.id}/{job.created_at}"
