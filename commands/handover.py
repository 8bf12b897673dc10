"""A claimed attempt, with all that its target needs."""

from msgspec import Struct

from domain.job.definition import Payload
from domain.job.target import Target
from domain.times import Duration, Instant


class Handover(Struct, frozen=True, gc=False):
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

    def __repr__(self) -> str:
        # The payload, the token and the secrets must not reach a log.
        return f"Handover({self.tenant}/{self.job_id}, run {self.run_id}, attempt {self.attempt})"
