"""The data that the dispatch engine passes on for each claimed attempt."""

from collections.abc import Mapping

from msgspec import Struct

from commands.ports import Limiter
from domain.job.definition import Delivery, Overlap, Payload
from domain.job.target import Target
from domain.run.run import Trigger
from domain.times import Duration, Instant


class Permit(Struct, gc=False):
    """An attempt's permission to start under the rate limits of its tenant or throttle.

    All permits from one claim transaction have the same id.
    """

    id: int
    limiters: tuple[Limiter, ...]
    # Whether the attempt's start, or that it was not sent, has been noted for reporting.
    is_noted: bool = False


class Dispatch(Struct, frozen=True, gc=False):
    """A claimed attempt, with everything that is needed to deliver it to its target."""

    tenant: str
    job_id: str
    run_id: str
    attempt: int
    # The attempt token, which a report of the outcome must carry.
    token: str
    scheduled_at: Instant
    starts_at: Instant
    timeout: Duration
    target: Target
    payload: Payload
    # The tenant's `whsec_…` secrets for signing webhooks, the current one first.
    signing_secrets: tuple[str, ...]
    # After this time the run or its permit has expired, and the claim must be relinquished.
    start_by: Instant | None = None
    # Lateness is measured from this time. `starts_at` is later if the claim itself was late.
    ready_at: Instant = 0
    # Whether other runs wait for this one's outcome, because of overlap or a limit.
    is_awaited: bool = False
    # The job's policies, as they apply to this run.
    delivery: Delivery = "at_least_once"
    overlap: Overlap = "allow"
    permit: Permit | None = None
    trigger: Trigger = "schedule"
    # The job's labels.
    labels: dict[str, str] = {}
    # The W3C trace context of the request that caused the run.
    traceparent: str | None = None
    # The stream id of the job's calendar, and the latest version of it that the claim saw.
    calendar: tuple[str, int] | None = None

    def predates(self, calendars: Mapping[str, int]) -> bool:
        """Whether it was claimed before its calendar got the version given in `calendars`."""
        return self.calendar is not None and self.calendar[1] < calendars.get(self.calendar[0], 0)

    def __repr__(self) -> str:
        # The payload, the attempt token and the secrets must not reach a log.
        return f"Dispatch({self.tenant}/{self.job_id}, run {self.run_id}, attempt {self.attempt})"
