"""What a handler gets."""

import json
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import uuid4

from tickwell_client._errors import RunCancelled


@dataclass(frozen=True, kw_only=True)
class LeasedRun:
    """One attempt of a run. `run_id` is the same in every attempt: use it to spot a repeat.

    `cancelled` is set when the handler should stop: the run was cancelled, its timeout or its
    lease is about to end, or the worker cannot wait any longer. `seconds_left()` is the time until
    the work must have stopped. It grows when a heartbeat renews the lease.
    """

    tenant: str
    run_id: str
    job_id: str
    attempt: int
    scheduled_at: datetime
    deadline: datetime
    payload_json: bytes = field(repr=False)
    trigger: str = "schedule"
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    # The W3C trace context of the request that triggered the run or wrote its one-off job.
    traceparent: str | None = None
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)
    seconds_left: Callable[[], float] = field(default=lambda: math.inf, repr=False, compare=False)

    @classmethod
    def for_test(cls, payload: Any = None, **fields: Any) -> "LeasedRun":
        """Makes a run to call a handler with, in a test that has no server.

        The payload goes through JSON, as a real one does. `fields` replace the made-up others.
        """
        now = datetime.now(UTC)
        made_up: dict[str, Any] = {
            "tenant": "default",
            "run_id": str(uuid4()),
            "job_id": "test",
            "attempt": 1,
            "scheduled_at": now,
            "deadline": now + timedelta(minutes=10),
            "payload_json": json.dumps(payload, allow_nan=False).encode(),
        }
        return cls(**made_up | fields)

    @cached_property
    def payload(self) -> Any:
        return json.loads(self.payload_json)

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise RunCancelled
