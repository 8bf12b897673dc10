"""The events of a job's stream."""

from msgspec import Struct

from domain.job.definition import Payload
from domain.job.job import Job
from domain.request_key import RequestKey


class JobEvent(Struct, frozen=True, array_like=True, gc=False):
    """A change to a job. It carries the job's whole state after the change."""

    job: Job

    @property
    def originator_id(self) -> str:
        return self.job.stream

    @property
    def originator_version(self) -> int:
        return self.job.version


class JobDefined(JobEvent, frozen=True, omit_defaults=True):
    """A job got a definition. Only events of this kind hold the job's payload."""

    payload: Payload
    key: RequestKey | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.job.tenant}/{self.job.id})"


class JobCreated(JobDefined, frozen=True):
    """A job was created, perhaps with the id of a deleted one."""


class JobRedefined(JobDefined, frozen=True):
    """A job's definition, payload or idempotency key was replaced."""


class JobPaused(JobEvent, frozen=True, omit_defaults=True):
    """A job was paused, on request or because its runs kept failing."""

    key: RequestKey | None = None


class JobResumed(JobEvent, frozen=True, omit_defaults=True):
    """A paused job became active again."""

    key: RequestKey | None = None


class JobCompleted(JobEvent, frozen=True):
    """A job has no occurrence left and no open run."""


class JobReopened(JobEvent, frozen=True):
    """A completed job has an open run again: a triggered, backfilled or retried one."""


class JobReplanned(JobEvent, frozen=True):
    """A job followed one or more changes of the calendar that its schedule names."""


class JobDeleted(JobEvent, frozen=True, omit_defaults=True):
    """A job was deleted. Its history stays."""

    key: RequestKey | None = None
