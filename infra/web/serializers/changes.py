"""Turns a version of a job into an item of its list of changes: what differs from the last one."""

from collections.abc import Iterator
from typing import Any

from domain.job.job import Job
from domain.job.target import HttpTarget
from domain.job.urls import has_mask
from domain.times import format_instant
from infra.web.serializers.jobs import serialize_definition, serialize_pause_terms
from queries.jobs import JobVersion

# The name of the change by which a job became active, for each status that it had before.
_BECAME_ACTIVE = {"paused": "resumed", "completed": "reopened"}


def serialize_change(version: JobVersion) -> dict[str, Any]:
    job, before = version.job, version.before
    return {
        "version": job.version,
        "at": format_instant(job.updated_at),
        "by": job.changed_by,
        "change": _change_name(job, before),
        "changes": _changes(job, before) if before else [],
    }


def _changes(job: Job, before: Job) -> list[dict[str, Any]]:
    changes = list(_differences("", _compared_fields(before), _compared_fields(job)))
    if job.payload_digest != before.payload_digest:
        changes.append({"field": "payload"})
    if job.calendar and job.calendar.replans:
        return [*changes, {"field": "calendar"}]
    listed = {change["field"] for change in changes}
    for field, change in _masked_parts(job).items():
        # The first release did not record which masked part a version changed. So if a version
        # shows no difference at all, every masked part is listed.
        if field in job.masked_changes or not (listed or job.masked_changes):
            changes += [] if field in listed else [change]
    return changes


def _masked_parts(job: Job) -> dict[str, dict[str, Any]]:
    """Maps each field that has a masked part to the entry that lists a change in only that part."""
    parts: dict[str, dict[str, Any]] = {}
    for path, target in job.definition.targets.items():
        if isinstance(target, HttpTarget) and has_mask(target.url):
            field = f"{path}.url"
            parts[field] = {"field": field, "before": target.url, "after": target.url}
        if isinstance(target, HttpTarget) and target.headers:
            parts["headers"] = {"field": "headers"}
    return parts


def _change_name(job: Job, before: Job | None) -> str:
    """Returns "created", "updated", "paused" and so on. `before` is None if it has expired."""
    if before is None and job.status != "deleted" and job.updated_at <= job.created_at:
        return "created"
    if before is None:
        return "updated" if job.status == "active" else job.status
    if job.status == before.status or job.definition != before.definition:
        return "updated"
    return _BECAME_ACTIVE[before.status] if job.status == "active" else job.status


def _compared_fields(job: Job) -> dict[str, Any]:
    return serialize_definition(job.definition) | {
        "status": job.status,
        "paused_reason": job.paused_reason,
        **serialize_pause_terms(job),
        "outcome": job.outcome,
        "idempotency_key": job.idempotency_key,
    }


def _differences(path: str, before: object, after: object) -> Iterator[dict[str, Any]]:
    """Yields an entry for each value that differs between two JSON values, at any depth."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            inner = f"{path}.{name}" if path else name
            yield from _differences(inner, before.get(name), after.get(name))
    elif before != after:
        yield {"field": path, "before": before, "after": after}
