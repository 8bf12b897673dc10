"""A version of a job as it goes out: what differs from the one before, in the API's names."""

from collections.abc import Iterator
from typing import Any

from domain.job.job import Job
from domain.times import format_instant
from infra.web.job_forms import definition_form
from queries.jobs import JobVersion

_BECAME_ACTIVE = {"paused": "resumed", "completed": "reopened"}


def change_form(version: JobVersion) -> dict[str, Any]:
    job, before = version.job, version.before
    changes = [] if before is None else list(_differences("", _form(before), _form(job)))
    if before and job.payload_digest != before.payload_digest:
        changes.append({"field": "payload"})
    if before and not changes:
        # Header values are all of a job that the read side cannot see.
        changes.append({"field": "headers"})
    return {
        "version": job.version,
        "at": format_instant(job.updated_at),
        "change": _name(job, before),
        "changes": changes,
    }


def _name(job: Job, before: Job | None) -> str:
    if before is None and job.status != "deleted" and job.updated_at <= job.created_at:
        return "created"
    if before is None:
        return "updated" if job.status == "active" else job.status
    if job.status == before.status or job.definition != before.definition:
        return "updated"
    return _BECAME_ACTIVE[before.status] if job.status == "active" else job.status


def _form(job: Job) -> dict[str, Any]:
    return definition_form(job.definition) | {
        "status": job.status,
        "paused_reason": job.paused_reason,
        "outcome": job.outcome,
        "idempotency_key": job.idempotency_key,
    }


def _differences(path: str, before: object, after: object) -> Iterator[dict[str, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            inner = f"{path}.{name}" if path else name
            yield from _differences(inner, before.get(name), after.get(name))
    elif before != after:
        yield {"field": path, "before": before, "after": after}
