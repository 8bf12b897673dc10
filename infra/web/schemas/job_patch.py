"""JSON Merge Patch (RFC 7396) of a job's definition."""

from typing import Any

_KINDS_OF_SCHEDULE = ("cron", "every_seconds", "at", "delay_seconds")
_TARGETS = (("target",), ("on_failure", "notify"))
_DEEPEST = len(("on_failure", "notify", "headers"))


def patched(stored: Any, patch: Any, path: tuple[str, ...] = ()) -> Any:
    """`stored` is a job's form. Its payload is a `Raw`, not a dict, and so is replaced whole."""
    if not isinstance(patch, dict) or len(path) > _DEEPEST:
        return patch
    merged = _kept(stored, patch, path) if isinstance(stored, dict) else {}
    for name, value in patch.items():
        # At the top every field is in the form, so this one is a mistake, left for the schema.
        if value is None and (path or name in merged):
            merged.pop(name, None)
        else:
            merged[name] = patched(merged.get(name), value, (*path, name))
    return merged


def _kept(stored: dict[str, Any], patch: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    if path in _TARGETS and str(patch.get("type", stored["type"])).lower() != stored["type"]:
        return {}
    if path == ("schedule",) and any(patch.get(kind) is not None for kind in _KINDS_OF_SCHEDULE):
        return {name: value for name, value in stored.items() if name not in _KINDS_OF_SCHEDULE}
    if path[-1:] == ("headers",):
        named = {name.lower() for name in patch}
        return {name: value for name, value in stored.items() if name.lower() not in named}
    return dict(stored)
