"""The Python client of Tickwell. Only the names here are public."""

from tickwell_client._client import Client
from tickwell_client._errors import (
    ApiError,
    InvalidSignature,
    NotFound,
    RunCancelled,
    RunFailed,
    TickwellError,
    Unavailable,
)
from tickwell_client._jobs import Change, Job, JobDefinition, ListedJob
from tickwell_client._responses import (
    Attempt,
    Calendar,
    Occurrence,
    Preview,
    Queue,
    Run,
    RunPayload,
    RunWithAttempts,
    Throttle,
)
from tickwell_client._tenants import Erasure, ListedTenant
from tickwell_client._webhooks import verify_webhook
from tickwell_client._worker.leased_run import LeasedRun
from tickwell_client._worker.worker import Worker

__all__ = [
    "ApiError",
    "Attempt",
    "Calendar",
    "Change",
    "Client",
    "Erasure",
    "InvalidSignature",
    "Job",
    "JobDefinition",
    "LeasedRun",
    "ListedJob",
    "ListedTenant",
    "NotFound",
    "Occurrence",
    "Preview",
    "Queue",
    "Run",
    "RunCancelled",
    "RunFailed",
    "RunPayload",
    "RunWithAttempts",
    "Throttle",
    "TickwellError",
    "Unavailable",
    "Worker",
    "verify_webhook",
]
