"""A JSON Merge Patch (RFC 7396) of a job's definition: its schema, and how it is applied."""

from collections.abc import Collection
from typing import Any

from commands.requests import Written
from domain.schedule.rrule.lines import keys_set_by
from infra.web.protocol.schema import Schema
from infra.web.schemas.schedules import SCHEDULE_KINDS
from infra.web.serializers.jobs import serialize_job

# No field of a job lies deeper than this. The limit bounds the recursion for any patch.
_MAX_DEPTH = len(("on_failure", "notify", "headers"))


class JobPatchSchema(Schema):
    """A JSON Merge Patch of a job's definition: `null` puts a field back to its default.

    `payload` is replaced whole. A new kind of schedule or type of target removes the old one's
    fields.
    """

    example = {"retry": {"max_attempts": 3}}


def patched(stored: Written, patch: dict[str, Any]) -> Any:
    """Returns the stored job with the patch applied, as a body for `JobDefinitionSchema`."""
    # The stored idempotency key belongs to the request that brought it, so it is not sent again.
    body = serialize_job(stored) | {"idempotency_key": None}
    return _merge(body, patch, (), stored.job.definition.targets)


def _merge(stored: Any, patch: Any, path: tuple[str, ...], target_paths: Collection[str]) -> Any:
    # A payload is a `Raw` and not a dict, so it is replaced whole.
    if not isinstance(patch, dict) or len(path) > _MAX_DEPTH:
        return patch
    merged = _kept(stored, patch, path, target_paths) if isinstance(stored, dict) else {}
    for name, value in patch.items():
        # The stored body has every top-level field. A `null` for any other name there is a typo,
        # so it is kept for the schema to reject.
        if value is None and (path or name in merged):
            merged.pop(name, None)
        else:
            merged[name] = _merge(merged.get(name), value, (*path, name), target_paths)
    return merged


def _kept(
    stored: dict[str, Any],
    patch: dict[str, Any],
    path: tuple[str, ...],
    target_paths: Collection[str],
) -> dict[str, Any]:
    """Returns a copy of the stored object, without the members that the patch makes obsolete."""
    is_target = ".".join(path) in target_paths
    if is_target and str(patch.get("type", stored["type"])).lower() != stored["type"]:
        return {}
    if path == ("schedule",):
        obsolete = _obsolete_in_schedule(patch)
        return {name: value for name, value in stored.items() if name not in obsolete}
    if path[-1:] == ("headers",):
        # Header names match in any letter case.
        named = {name.lower() for name in patch}
        return {name: value for name, value in stored.items() if name.lower() not in named}
    return dict(stored)


def _obsolete_in_schedule(patch: dict[str, Any]) -> list[str]:
    """Returns the stored keys of a schedule that would contradict this patch of it."""
    obsolete: list[str] = []
    if any(patch.get(kind) is not None for kind in SCHEDULE_KINDS):
        obsolete += SCHEDULE_KINDS
    if patch.get("at") is not None or patch.get("delay_seconds") is not None:
        obsolete.append("count")
    if isinstance(rule := patch.get("rrule"), str):
        obsolete += keys_set_by(rule)
    if "calendar" in patch and patch["calendar"] is None:
        obsolete.append("on_closed_day")
    return obsolete
