"""Keyword arguments that several calls share. They have the API's names."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict


class JobDefinition(TypedDict, total=False):
    """A new job needs `schedule` and `target`. In a patch, None restores a default."""

    schedule: Mapping[str, Any]
    target: Mapping[str, Any]
    payload: Any
    priority: Literal["high", "medium", "low"] | None
    timeout_seconds: float | None
    retry: Mapping[str, Any] | None
    catch_up: Literal["skip", "once", "all"] | None
    catch_up_grace_seconds: float | None
    overlap: Literal["allow", "skip", "queue", "replace"] | None
    delivery: Literal["at_least_once", "at_most_once"] | None
    expires_after_seconds: float | None
    throttle: str | None
    on_failure: Mapping[str, Any] | None
    idempotency_key: str | None
    description: str | None
    labels: Mapping[str, str | None] | None


class JobFilter(TypedDict, total=False):
    ids: Sequence[str]
    label: str | Sequence[str]
    paused_reason: str
    all: bool


class RunFilter(TypedDict, total=False):
    job_id: str
    label: str | Sequence[str]
    trigger: str
    from_: datetime
    to: datetime
    all: bool
