"""A job's definition: everything that a tenant writes about a job, apart from its payload.

`fields.py` explains the annotations. Fields are stored by position, so a new one goes last and has
a default.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from domain.constraints import VALID_NAME, YEAR_SECONDS, IntegerRange, Length, MapOf, SecondsRange
from domain.job.fields import Public
from domain.job.retry import RetryPolicy
from domain.job.target import Target, unmask
from domain.schedule.schedule import Schedule
from domain.times import MINUTE, Duration

Priority: TypeAlias = Literal["high", "medium", "low"]
CatchUp: TypeAlias = Literal["skip", "once", "all"]
Overlap: TypeAlias = Literal["allow", "skip", "queue", "replace"]
Delivery: TypeAlias = Literal["at_least_once", "at_most_once"]

# A payload is JSON text, kept as it was sent. It is not part of `Definition`, because it may be
# 256 KiB and only an attempt needs it. That also keeps it away from the read side.
Payload: TypeAlias = bytes
NO_PAYLOAD: Payload = b"null"

MAX_LABELS, MAX_LABEL_NAME_LENGTH, MAX_LABEL_VALUE_LENGTH = 32, 64, 255
_LABELS = MapOf(
    Length(MAX_LABEL_NAME_LENGTH, allow_empty=False), Length(MAX_LABEL_VALUE_LENGTH), MAX_LABELS
)


class OnFailure(Struct, frozen=True, array_like=True, gc=False):
    """Whom to notify when a job's runs fail or are late, and when to pause the job."""

    notify: Annotated[Target | None, Public("Gets a notice when the job's health changes.")] = None
    pause_after: Annotated[
        int | None, Public("Failed runs in a row.", IntegerRange(1, 1_000_000))
    ] = None
    late_after: Annotated[
        Duration | None,
        Public(
            "`notify` gets the notice `late` when a run has not started this long after `due_at`,"
            " or is skipped as missed or expired.",
            SecondsRange(0.001, YEAR_SECONDS),
        ),
    ] = None


class Definition(Struct, frozen=True, array_like=True, gc=False):
    """When a job runs, where its runs go, and the policies that apply to them."""

    schedule: Annotated[Schedule, Public()]
    target: Annotated[Target, Public()]
    priority: Annotated[Priority, Public("Among the tenant's due runs.")] = "medium"
    timeout: Annotated[
        Duration, Public("For each attempt, from its start.", SecondsRange(0.001, 3600))
    ] = 10 * MINUTE
    retry: Annotated[RetryPolicy, Public()] = RetryPolicy()
    catch_up: Annotated[CatchUp, Public("Which occurrences run after an outage.")] = "once"
    catch_up_grace: Annotated[
        Duration,
        Public("An outage shorter than this misses nothing.", SecondsRange(1, YEAR_SECONDS)),
    ] = MINUTE
    overlap: Annotated[Overlap, Public("When the previous run has not ended.")] = "allow"
    delivery: Annotated[Delivery, Public("Whether an unknown outcome is retried.")] = (
        "at_least_once"
    )
    expires_after: Annotated[
        Duration | None,
        Public(
            "No attempt starts later than this after `due_at`.", SecondsRange(0.001, YEAR_SECONDS)
        ),
    ] = None
    on_failure: Annotated[OnFailure | None, Public()] = None
    description: Annotated[str, Public(constraint=Length(4096))] = ""
    labels: Annotated[dict[str, str], Public(constraint=_LABELS)] = {}
    throttle: Annotated[
        str | None, Public("One of the tenant's throttles, which holds its runs.", VALID_NAME)
    ] = None

    @property
    def notify(self) -> Target | None:
        """The target that receives the job's notices, if it has one."""
        return self.on_failure.notify if self.on_failure else None

    @property
    def late_after(self) -> Duration | None:
        """How long after its due time a run is late, or None if nobody would be told."""
        on_failure = self.on_failure
        return on_failure.late_after if on_failure and on_failure.notify else None

    @property
    def targets(self) -> dict[str, Target | None]:
        """Maps the dotted path of each field that can hold a target to that field's value."""
        return {"target": self.target, "on_failure.notify": self.notify}

    def unmasked(self, stored: "Definition | None") -> "Definition":
        """Returns this definition with each masked header value taken from the stored one."""
        target = unmask(self.target, stored.target if stored else None, "target")
        on_failure = self.on_failure
        if on_failure and on_failure.notify:
            notify = unmask(
                on_failure.notify, stored.notify if stored else None, "on_failure.notify"
            )
            on_failure = replace(on_failure, notify=notify)
        return replace(self, target=target, on_failure=on_failure)
