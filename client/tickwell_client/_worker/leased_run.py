"""What a handler gets."""

import json
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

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
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)
    seconds_left: Callable[[], float] = field(default=lambda: math.inf, repr=False, compare=False)

    @cached_property
    def payload(self) -> Any:
        return json.loads(self.payload_json)

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise RunCancelled
