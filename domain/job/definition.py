"""What a tenant writes when it creates a job. The defaults here are the API's."""

from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple, replace

from domain.job.retry import RetryPolicy
from domain.job.target import Target, unmask
from domain.schedule.schedule import Schedule
from domain.times import MINUTE, Duration

Priority: TypeAlias = Literal["high", "medium", "low"]
CatchUp: TypeAlias = Literal["skip", "once", "all"]
Overlap: TypeAlias = Literal["allow", "skip", "queue", "replace"]
Delivery: TypeAlias = Literal["at_least_once", "at_most_once"]

# JSON text, kept as it was sent. It travels beside the definition, because it may be 256 KiB
# and only an attempt needs it.
Payload: TypeAlias = bytes
NO_PAYLOAD: Payload = b"null"


class OnFailure(Struct, frozen=True, array_like=True, gc=False):
    notify: Target | None = None
    pause_after: int | None = None


class Definition(Struct, frozen=True, array_like=True, gc=False):
    schedule: Schedule
    target: Target
    priority: Priority = "medium"
    timeout: Duration = 10 * MINUTE
    retry: RetryPolicy = RetryPolicy()
    catch_up: CatchUp = "once"
    catch_up_grace: Duration = MINUTE
    overlap: Overlap = "allow"
    delivery: Delivery = "at_least_once"
    expires_after: Duration | None = None
    on_failure: OnFailure | None = None
    description: str = ""
    labels: dict[str, str] = {}
    throttle: str | None = None

    @property
    def notify(self) -> Target | None:
        return self.on_failure.notify if self.on_failure else None

    @property
    def fingerprinted(self) -> tuple[object, ...]:
        """Its values, without an unset throttle, so that stored fingerprints still match."""
        values = astuple(self)
        return values[:-1] if self.throttle is None else values

    def unmasked(self, stored: "Definition | None") -> "Definition":
        """This definition, with each masked header value taken from the stored one."""
        target = unmask(self.target, stored.target if stored else None, "target")
        on_failure = self.on_failure
        if on_failure and on_failure.notify:
            notify = unmask(
                on_failure.notify, stored.notify if stored else None, "on_failure.notify"
            )
            on_failure = replace(on_failure, notify=notify)
        return replace(self, target=target, on_failure=on_failure)
