"""A job's fields, as they are written and as they are read.

No other module of the client or of the command line lists them. A test compares `JobDefinition`
and `Job` with the API's schemas.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict

from msgspec import Raw, Struct, field

from tickwell_client._responses import Run, WithPayload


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


class _JobFields(Struct, frozen=True, kw_only=True):
    tenant: str
    id: str
    version: int
    status: str
    paused_reason: str | None
    # A node of the first release leaves these two out.
    paused_until: datetime | None = None
    pause_note: str | None = None
    outcome: str | None
    next_run_at: datetime | None
    schedule: dict[str, Any]
    target: dict[str, Any]
    priority: str
    timeout_seconds: int | float
    retry: dict[str, Any]
    catch_up: str
    catch_up_grace_seconds: int | float
    overlap: str
    delivery: str
    expires_after_seconds: int | float | None
    # A node of the first release leaves it out.
    throttle: str | None = None
    on_failure: dict[str, Any] | None
    description: str
    labels: dict[str, str]
    idempotency_key: str | None
    created_at: datetime
    updated_at: datetime


class Job(_JobFields, WithPayload, frozen=True, kw_only=True):
    _payload: Raw = field(name="payload")


class Change(Struct, frozen=True, kw_only=True):
    """One version of a job: who made it, and how it differs from the version before."""

    version: int
    at: datetime
    # A node of the first release leaves it out.
    by: str | None = None
    change: str
    # Each has `field`, and unless its values are secret, `before` and `after`.
    changes: list[dict[str, Any]]


class ListedJob(_JobFields, frozen=True, kw_only=True):
    """A job in a list: without its payload, and with its newest run."""

    last_run: Run | None
    # `failing`, `late` or `ok`. A node of the first release does not send it.
    health: str | None = None
