"""What nodes answer. Words are plain strings, because later releases may add some."""

import json
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field


class Run(Struct, frozen=True, kw_only=True):
    tenant: str
    id: str
    job_id: str
    job_version: int
    target_type: str
    trigger: str
    status: str
    cancel_requested: bool
    scheduled_at: datetime
    due_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    attempt_count: int
    next_attempt_at: datetime | None
    error: str | None
    skip_reason: str | None
    occurrences: int
    # The time that its attempts took. A node of the first release does not send it.
    duration_seconds: float | None = None


class Attempt(Struct, frozen=True, kw_only=True):
    number: int
    holder: str
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    http_status: int | None
    error: str | None
    output: str | None


class RunWithAttempts(Run, frozen=True, kw_only=True):
    attempts: list[Attempt]


class Occurrence(Struct, frozen=True, kw_only=True):
    tenant: str
    job_id: str
    scheduled_at: datetime
    due_at: datetime
    local_time: datetime


class Throttle(Struct, frozen=True, kw_only=True):
    """Limits on the jobs that name it. None is no limit."""

    tenant: str
    name: str
    max_in_flight: int | None
    max_starts_per_second: int | float | None


class _JobFields(Struct, frozen=True, kw_only=True):
    tenant: str
    id: str
    version: int
    status: str
    paused_reason: str | None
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


class Job(_JobFields, frozen=True, kw_only=True):
    _payload: Raw = field(name="payload")

    @property
    def payload_json(self) -> bytes:
        """The payload, byte for byte as it was written."""
        return bytes(self._payload)

    @property
    def payload(self) -> Any:
        return json.loads(self.payload_json)


class ListedJob(_JobFields, frozen=True, kw_only=True):
    """A job in a list: without its payload, and with its newest run."""

    last_run: Run | None
