"""A claimed attempt, with all that its target needs."""

from msgspec import Struct

from commands.ports import Limiter
from domain.job.definition import Delivery, Overlap, Payload
from domain.job.target import Target
from domain.times import Duration, Instant


class Permit(Struct, gc=False):
    """An attempt's place under the rates of these limiters. One claim's permits share an id."""

    id: int
    limiters: tuple[Limiter, ...]
    is_noted: bool = False


class Dispatch(Struct, frozen=True, gc=False):
    tenant: str
    job_id: str
    run_id: str
    attempt: int
    token: str
    scheduled_at: Instant
    starts_at: Instant
    timeout: Duration
    target: Target
    payload: Payload
    # `whsec_…` secrets, the current one first.
    signing_secrets: tuple[str, ...]
    # The run or its permit expires after this: it must go back unsent.
    start_by: Instant | None = None
    # What lateness counts from. `starts_at` is later if the claim itself was late.
    ready_at: Instant = 0
    # Other runs wait for this one's outcome, because of overlap or a limit.
    is_awaited: bool = False
    # The job's policies, as they apply to this run.
    delivery: Delivery = "at_least_once"
    overlap: Overlap = "allow"
    permit: Permit | None = None

    def __repr__(self) -> str:
        # The payload, the token and the secrets must not reach a log.
        return f"Dispatch({self.tenant}/{self.job_id}, run {self.run_id}, attempt {self.attempt})"
