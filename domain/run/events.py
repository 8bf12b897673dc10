"""The events of a run's stream."""

from msgspec import Struct

from domain.job.definition import Payload
from domain.request_key import RequestKey
from domain.run.run import Run


class RunEvent(Struct, frozen=True, array_like=True, gc=False):
    """A change to a run. It carries the run's whole state after the change."""

    run: Run

    @property
    def originator_id(self) -> str:
        return self.run.id

    @property
    def originator_version(self) -> int:
        return self.run.version


class RunStaged(RunEvent, frozen=True, omit_defaults=True):
    """A run was created, or a withdrawn one was brought back."""

    key: RequestKey | None = None
    # The payload that a trigger gave the run in place of its job's.
    payload: Payload | None = None

    def __repr__(self) -> str:
        return f"RunStaged({self.run!r})"


class RunRevised(RunEvent, frozen=True):
    """A detail of a run changed, such as its queue, its priority or what it waits for."""


class RunWithdrawn(RunEvent, frozen=True):
    """A run that never started is no longer needed, and leaves no trace in history."""


class RunSkipped(RunEvent, frozen=True):
    """A run will never start, because it was missed, overlapped another or expired."""


class RunCancelled(RunEvent, frozen=True, omit_defaults=True):
    """A run was cancelled while none of its attempts was running."""

    key: RequestKey | None = None


class RunExpired(RunEvent, frozen=True):
    """A run that has had an attempt failed, because it is too late for another."""


class RunRetried(RunEvent, frozen=True, omit_defaults=True):
    """A user asked for a failed or cancelled run to be tried again."""

    key: RequestKey | None = None


class CancelRequested(RunEvent, frozen=True, omit_defaults=True):
    """A run was cancelled while an attempt was running. It ends when that attempt does."""

    key: RequestKey | None = None


class AttemptClaimed(RunEvent, frozen=True):
    """A process or a worker became the owner of a run's next attempt."""


class AttemptRevoked(RunEvent, frozen=True):
    """A claim was revoked or relinquished before it was sent, so it counts as no attempt."""


class AttemptAccepted(RunEvent, frozen=True):
    """A target with `await_report` took an attempt, and will report its outcome later."""


class AttemptEnded(RunEvent, frozen=True):
    """An attempt got its outcome. The run has either ended with it or waits for a retry."""
