"""What happens to a run. Each event carries the run's whole state after it."""

from msgspec import Struct

from domain.request_key import RequestKey
from domain.run.run import Run


class RunEvent(Struct, frozen=True, array_like=True, gc=False):
    run: Run

    @property
    def originator_id(self) -> str:
        return self.run.id

    @property
    def originator_version(self) -> int:
        return self.run.version


class RunStaged(RunEvent, frozen=True, omit_defaults=True):
    """The run was created, or it returned after a withdrawal."""

    key: RequestKey | None = None


class RunRevised(RunEvent, frozen=True):
    """Where it goes, or what it waits for, changed."""


class RunWithdrawn(RunEvent, frozen=True): ...


class RunSkipped(RunEvent, frozen=True): ...


class RunCancelled(RunEvent, frozen=True, omit_defaults=True):
    key: RequestKey | None = None


class RunExpired(RunEvent, frozen=True):
    """It had started, and no further attempt may."""


class RunRetried(RunEvent, frozen=True, omit_defaults=True):
    """A failed or cancelled run was asked to go again."""

    key: RequestKey | None = None


class CancelRequested(RunEvent, frozen=True, omit_defaults=True):
    key: RequestKey | None = None


class AttemptClaimed(RunEvent, frozen=True): ...


class AttemptRevoked(RunEvent, frozen=True):
    """It was claimed and never sent, so it does not count."""


class AttemptAccepted(RunEvent, frozen=True):
    """The target has it, and will report."""


class AttemptEnded(RunEvent, frozen=True): ...
