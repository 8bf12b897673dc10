"""A run as a command's answer and a notice show it."""

from domain.run.run import Run
from domain.times import SECOND, Instant, format_instant


def public_form(run: Run) -> dict[str, object]:
    return {
        "tenant": run.tenant,
        "id": run.id,
        "job_id": run.job_id,
        "job_version": run.job_version,
        "target_type": run.target_type,
        "trigger": run.trigger,
        "status": run.status,
        "cancel_requested": run.cancel_requested,
        "scheduled_at": _time(run.scheduled_at),
        "due_at": _time(run.due_at),
        "started_at": _time(run.started_at),
        "ended_at": _time(run.ended_at),
        "duration_seconds": None if run.duration is None else run.duration / SECOND,
        "attempt_count": run.attempt.number if run.attempt else 0,
        "next_attempt_at": _time(run.ready_at if run.status == "retrying" else None),
        "error": run.attempt.error if run.attempt else None,
        "skip_reason": run.skip_reason,
        "occurrences": run.occurrences,
    }


def _time(instant: Instant | None) -> str | None:
    return None if instant is None else format_instant(instant)
