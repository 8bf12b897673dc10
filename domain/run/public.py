"""A run's public fields, each with its type, its meaning and how it follows from the run.

Commands' answers, notices and the queries all show a run through `public_form`. The API's schema
and the comments of the view `runs` are made from `PUBLIC_FIELDS`. That view needs each field once
more, as SQL, in `projections/expressions.py`.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from domain.job.target import TargetType
from domain.run.run import CLAIMABLE, PUBLIC_STATUSES, Run, SkipReason, Trigger
from domain.times import SECOND, Instant, format_instant

WaitingFor: TypeAlias = Literal["worker", "throttle", "limit", "overlap", "resume"]


class PublicField(NamedTuple):
    # A type, or the words that the field can hold.
    kind: type | tuple[str, ...]
    meaning: str
    read: Callable[[Run], Any]
    is_nullable: bool = False


def _any_of(words: tuple[str, ...]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}."


def _word(words: tuple[str, ...], read: Callable[[Run], str]) -> PublicField:
    return PublicField(words, _any_of(words), read)


def _time(
    meaning: str, read: Callable[[Run], Instant | None], *, is_nullable: bool = False
) -> PublicField:
    def formatted(run: Run) -> str | None:
        instant = read(run)
        return None if instant is None else format_instant(instant)

    return PublicField(datetime, meaning, formatted, is_nullable)


def _waiting_for(run: Run) -> WaitingFor | None:
    """Returns what a due run waits for, as far as the run alone can tell.

    The queries also consider limits and workers, in `projections/waiting.py`.
    """
    # After a failed or lost attempt the run may still be in its retry delay.
    if run.status not in CLAIMABLE or run.failures or run.losses:
        return None
    if run.waits_for:
        return "resume" if run.waits_for == "resume" else "overlap"
    if run.throttle:
        return "throttle"
    return "worker" if run.queue else None


_SKIP_REASONS = get_args(SkipReason)

PUBLIC_FIELDS: dict[str, PublicField] = {
    "tenant": PublicField(str, "The tenant.", lambda run: run.tenant),
    "id": PublicField(str, "The run's id.", lambda run: run.id),
    "job_id": PublicField(
        str, "The job's id, which is unique within its tenant.", lambda run: run.job_id
    ),
    "job_version": PublicField(
        int, "The version of the job that its latest attempt used.", lambda run: run.job_version
    ),
    "target_type": _word(get_args(TargetType), lambda run: run.target_type),
    "trigger": _word(get_args(Trigger), lambda run: run.trigger),
    "status": _word(PUBLIC_STATUSES, lambda run: run.status),
    "cancel_requested": PublicField(
        bool, "Whether it was asked to stop while it ran.", lambda run: run.cancel_requested
    ),
    "scheduled_at": _time("The nominal time.", lambda run: run.scheduled_at),
    "due_at": _time("The nominal time plus the job's jitter.", lambda run: run.due_at),
    "started_at": _time(
        "When its first attempt started.", lambda run: run.started_at, is_nullable=True
    ),
    "ended_at": _time("When it ended.", lambda run: run.ended_at, is_nullable=True),
    "attempt_count": PublicField(
        int, "How many attempts have started.", lambda run: run.attempt.number if run.attempt else 0
    ),
    "next_attempt_at": _time(
        "When it goes again, while it is retrying.",
        lambda run: run.ready_at if run.status == "retrying" else None,
        is_nullable=True,
    ),
    "error": PublicField(
        str,
        "The error of its latest attempt.",
        lambda run: run.attempt.error if run.attempt else None,
        is_nullable=True,
    ),
    "skip_reason": PublicField(
        _SKIP_REASONS, _any_of(_SKIP_REASONS), lambda run: run.why_skipped, is_nullable=True
    ),
    "occurrences": PublicField(
        int,
        "How many occurrences it stands for. Only a skipped or cancelled run has more than 1.",
        lambda run: run.occurrences,
    ),
    "duration_seconds": PublicField(
        float,
        "The time that its attempts took, once it has ended.",
        lambda run: None if run.duration is None else run.duration / SECOND,
        is_nullable=True,
    ),
    "queue": PublicField(
        str, "Its queue, if its target is one.", lambda run: run.queue, is_nullable=True
    ),
    "waiting_for": PublicField(
        get_args(WaitingFor),
        f"Why a run or retry that is due has not started: {_any_of(get_args(WaitingFor))}",
        _waiting_for,
        is_nullable=True,
    ),
}


def public_form(run: Run) -> dict[str, Any]:
    """Returns the run as the API shows it."""
    return {name: field.read(run) for name, field in PUBLIC_FIELDS.items()}
