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
    queue: str | None = None
    # Why it has not started though it is due: `worker`, `throttle`, `limit`, `overlap` or `resume`.
    waiting_for: str | None = None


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


class WithPayload:
    """Gives a response that has a payload's JSON text both that text and its parsed value."""

    __slots__ = ()
    _payload: Raw

    @property
    def payload_json(self) -> bytes:
        """The payload, byte for byte as it was written."""
        return bytes(self._payload)

    @property
    def payload(self) -> Any:
        return json.loads(self.payload_json)


class RunPayload(Struct, WithPayload, frozen=True, kw_only=True):
    """The payload that a run had. `source` is "job", "trigger" or "notice"."""

    _payload: Raw = field(name="payload")
    source: str
    job_version: int | None


class Occurrence(Struct, frozen=True, kw_only=True):
    tenant: str
    job_id: str
    scheduled_at: datetime
    due_at: datetime
    local_time: datetime


class Queue(Struct, frozen=True, kw_only=True):
    """A queue's open runs, and the workers that serve it."""

    tenant: str
    queue: str
    waiting: int
    running: int
    retrying: int
    oldest_waiting_at: datetime | None
    workers: int
    last_polled_at: datetime | None


class Throttle(Struct, frozen=True, kw_only=True):
    """Limits on the jobs that name it. None is no limit."""

    tenant: str
    name: str
    max_in_flight: int | None
    max_starts_per_second: int | float | None


class Calendar(Struct, frozen=True, kw_only=True):
    """The days on which a business is closed, for the jobs whose schedules name it."""

    tenant: str
    name: str
    closed_weekdays: list[str]
    # Each is a date, or an inclusive range such as `2027-12-27/2027-12-31`.
    closed_dates: list[str]


class Preview(Struct, frozen=True, kw_only=True):
    """A schedule in words, with its next nominal times."""

    times: list[datetime]
    description: str
    warnings: list[str] = []
