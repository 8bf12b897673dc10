"""What happens to a job. Each event carries the job's whole state after it."""

from msgspec import Struct

from domain.job.definition import Payload
from domain.job.job import Job
from domain.request_key import RequestKey


class JobEvent(Struct, frozen=True, array_like=True, gc=False):
    job: Job

    @property
    def originator_id(self) -> str:
        return self.job.stream

    @property
    def originator_version(self) -> int:
        return self.job.version


class JobDefined(JobEvent, frozen=True, omit_defaults=True):
    """Only these two events hold the payload."""

    payload: Payload
    key: RequestKey | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.job.tenant}/{self.job.id})"


class JobCreated(JobDefined, frozen=True): ...


class JobRedefined(JobDefined, frozen=True): ...


class JobPaused(JobEvent, frozen=True, omit_defaults=True):
    key: RequestKey | None = None


class JobResumed(JobEvent, frozen=True, omit_defaults=True):
    key: RequestKey | None = None


class JobCompleted(JobEvent, frozen=True): ...


class JobReopened(JobEvent, frozen=True):
    """A completed job has an open run again: a triggered, backfilled or retried one."""


class JobDeleted(JobEvent, frozen=True, omit_defaults=True):
    key: RequestKey | None = None
