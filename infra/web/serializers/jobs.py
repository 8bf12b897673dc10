"""A job as it goes out. Plain functions, because every write answers with one."""

from typing import Any

from msgspec import Raw
from msgspec.structs import asdict

from commands.requests import Written
from domain.job.definition import Definition
from domain.job.job import Job
from domain.job.target import MASK, HttpTarget, Target, type_of
from domain.schedule.schedule import Schedule
from domain.times import Instant, format_instant
from infra.web.schemas.fields import seconds


def job_form(written: Written) -> dict[str, Any]:
    form = job_form_without_payload(written.job, written.next_run_at)
    return form | {"payload": Raw(written.payload)}


def job_form_without_payload(job: Job, next_run_at: Instant | None) -> dict[str, Any]:
    return {
        "tenant": job.tenant,
        "id": job.id,
        "version": job.version,
        "status": job.status,
        "paused_reason": job.paused_reason,
        "outcome": job.outcome,
        "next_run_at": None if next_run_at is None else format_instant(next_run_at),
        **definition_form(job.definition),
        "idempotency_key": job.idempotency_key,
        "created_at": format_instant(job.created_at),
        "updated_at": format_instant(job.updated_at),
    }


def definition_form(definition: Definition) -> dict[str, Any]:
    retry, on_failure, expires = definition.retry, definition.on_failure, definition.expires_after
    return {
        "schedule": _schedule_form(definition.schedule),
        "target": _target_form(definition.target),
        "priority": definition.priority,
        "timeout_seconds": seconds(definition.timeout),
        "retry": {
            "max_attempts": retry.max_attempts,
            "initial_delay_seconds": seconds(retry.initial_delay),
            "multiplier": int(retry.multiplier) if retry.multiplier % 1 == 0 else retry.multiplier,
            "max_delay_seconds": seconds(retry.max_delay),
            "give_up_on": list(retry.give_up_on),
        },
        "catch_up": definition.catch_up,
        "catch_up_grace_seconds": seconds(definition.catch_up_grace),
        "overlap": definition.overlap,
        "delivery": definition.delivery,
        "expires_after_seconds": None if expires is None else seconds(expires),
        "throttle": definition.throttle,
        "on_failure": on_failure
        and {
            "notify": on_failure.notify and _target_form(on_failure.notify),
            "pause_after": on_failure.pause_after,
        },
        "description": definition.description,
        "labels": definition.labels,
    }


def _schedule_form(schedule: Schedule) -> dict[str, Any]:
    form: dict[str, Any] = {}
    if schedule.cron is not None:
        form["cron"] = schedule.cron
    if schedule.every is not None:
        form["every_seconds"] = seconds(schedule.every)
    if schedule.at is not None:
        form["at"] = format_instant(schedule.at)
    if schedule.delay is not None:
        form["delay_seconds"] = seconds(schedule.delay)
    form["timezone"] = schedule.timezone
    if schedule.starts_at is not None:
        form["starts_at"] = format_instant(schedule.starts_at)
    if schedule.ends_at is not None:
        form["ends_at"] = format_instant(schedule.ends_at)
    if schedule.except_dates or schedule.except_instants:
        form["except"] = [*schedule.except_dates, *map(format_instant, schedule.except_instants)]
    if schedule.jitter:
        form["jitter_seconds"] = seconds(schedule.jitter)
    return form


def _target_form(target: Target) -> dict[str, Any]:
    form = {"type": type_of(target), **asdict(target)}
    if isinstance(target, HttpTarget):
        form["headers"] = dict.fromkeys(target.headers, MASK)
    return form
