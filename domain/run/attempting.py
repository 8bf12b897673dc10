"""The life of an attempt: how it is claimed, revoked, accepted and ended, and what follows."""

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import WrongState
from domain.job.definition import Definition
from domain.job.job import Job
from domain.job.retry import RetryPolicy
from domain.run.attempt import UNFINISHED, Attempt, Result
from domain.run.events import (
    AttemptAccepted,
    AttemptClaimed,
    AttemptEnded,
    AttemptRevoked,
    RunRevised,
)
from domain.run.run import CLAIMABLE, Claim, Run
from domain.run.timing import is_beyond_watermark, is_expired, unclaimed_status
from domain.times import MINUTE, SECOND, Duration, Instant

# A run fails when this many of its attempts were lost. Losses use none of `max_attempts`.
MAX_LOSSES = 5
# A worker's lease counts from the dispatch, which may come this long after the attempt's start.
DISPATCH_SLACK: Duration = SECOND
# A process times out its own attempts. One that is this far past its deadline counts as lost.
_NODE_SLACK: Duration = MINUTE

LOST = Result("lost", error="the holder's lease ran out", unknown=True)
_TIMED_OUT = Result("timed_out", error="no report came before the timeout", unknown=True)


class ClaimOwner(Struct, frozen=True, gc=False):
    """The process or worker for which a run is claimed.

    `lease` is the id of the claiming process's lease, also when it claims for a worker. Only a
    worker has a `worker_lease`, which is how long it may go without a heartbeat.
    """

    name: str
    lease: int
    worker_lease: Duration | None = None


def claim(run: Run, job: Job, owner: ClaimOwner, secret: str, now: Instant) -> AttemptClaimed:
    """Begins the run's next attempt, which starts at the run's `ready_at` or now if that is later.

    `secret` is the random part of the attempt token. Raises WrongState if the run may not start.
    """
    if run.status not in CLAIMABLE or run.waits_for:
        raise WrongState(f"a run that is {run.status} cannot be claimed")
    starts_at = max(run.ready_at, now)
    deadline = starts_at + job.definition.timeout
    if owner.worker_lease is None:
        expires_at = deadline + _NODE_SLACK
    else:
        expires_at = min(starts_at + owner.worker_lease + DISPATCH_SLACK, deadline)
    return AttemptClaimed(
        replace(
            run,
            version=run.version + 1,
            job_version=job.version,
            status="running",
            attempt=Attempt(run.attempt.number + 1 if run.attempt else 1, owner.name, starts_at),
            secret=secret,
            claim=Claim(owner.lease, deadline, expires_at, owner.worker_lease, run.attempt),
            started_at=run.started_at or starts_at,
        )
    )


def is_undispatched(run: Run, watermark: Instant) -> bool:
    """Whether the run has a claim that was not sent. `watermark` is that of the claim's lease."""
    if run.claim is None or run.claim.lease is None or run.attempt is None:
        return False
    return is_beyond_watermark(run.attempt.started_at, watermark)


def is_orphaned(run: Run, dead_lease: int, watermark: Instant) -> bool:
    """Whether the run's claim has no owner, now that the process with that lease is dead.

    An attempt that the process had handed to a worker goes on, under the worker's own lease.
    """
    if run.claim is None or run.claim.lease != dead_lease:
        return False
    return run.claim.worker_lease is None or is_undispatched(run, watermark)


def revoke(run: Run, now: Instant, not_before: Instant = 0) -> AttemptRevoked:
    """Undoes a claim that was never sent, so that it counts as no attempt.

    The same event serves when an owner relinquishes its own claim. The run is not ready again until
    `not_before`. If a cancel was requested meanwhile, the run ends as cancelled.
    """
    previous = _attempt_and_claim(run)[1].previous
    status = unclaimed_status(has_had_attempt=previous is not None)
    return AttemptRevoked(
        replace(
            run,
            version=run.version + 1,
            status="cancelled" if run.cancel_requested else status,
            ready_at=max(run.ready_at, not_before),
            attempt=previous,
            secret=None,
            claim=None,
            started_at=run.started_at if previous else None,
            ended_at=now if run.cancel_requested else None,
        )
    )


def accept(run: Run, result: Result, started_at: Instant) -> AttemptAccepted:
    """Records that a target with `await_report` has taken the attempt and will report on it.

    From then on the attempt needs no process's lease, and only its timeout limits it.
    """
    attempt, current = _attempt_and_claim(run)
    started_at = max(started_at, attempt.started_at)
    deadline = current.deadline + started_at - attempt.started_at
    attempt = replace(attempt, started_at=started_at, http_status=result.http_status)
    return AttemptAccepted(
        replace(
            run,
            version=run.version + 1,
            attempt=attempt,
            claim=replace(current, lease=None, deadline=deadline, expires_at=deadline),
            started_at=started_at if attempt.number == 1 else run.started_at,
        )
    )


def renewed_until(run: Run, now: Instant) -> Instant | None:
    """Returns when the claim expires after a heartbeat now, or None if it is not a worker's."""
    current = _attempt_and_claim(run)[1]
    return (
        None if current.worker_lease is None else min(now + current.worker_lease, current.deadline)
    )


def result_of_expired_claim(run: Run, now: Instant) -> Result:
    """Returns the result of an attempt whose claim expired with no report.

    It timed out if a worker or a reporting target had it until its deadline. Otherwise it is lost.
    """
    current = _attempt_and_claim(run)[1]
    expects_report = current.worker_lease is not None or current.lease is None
    return _TIMED_OUT if expects_report and now >= current.deadline else LOST


def end(
    run: Run,
    result: Result,
    definition: Definition | None,
    *,
    started_at: Instant | None,
    ended_at: Instant,
    jitter: float,
) -> AttemptEnded:
    """Ends the running attempt, and decides whether the run has ended or will be retried.

    `definition` is None if the job was deleted, in which case there is no retry. `jitter` is a
    random number from 0 to 1 for the retry delay.
    """
    claimed, current = _attempt_and_claim(run)
    ended_at = max(ended_at, claimed.started_at)
    attempt = Attempt(
        claimed.number,
        claimed.holder,
        min(max(started_at or 0, claimed.started_at), ended_at),
        ended_at,
        result.outcome,
        result.http_status or claimed.http_status,
        result.error,
        result.output,
    )
    idle_since = current.previous.ended_at if current.previous else None
    run = replace(
        run,
        version=run.version + 1,
        status="succeeded",
        attempt=attempt,
        claim=None,
        started_at=attempt.started_at if attempt.number == 1 else run.started_at,
        ended_at=ended_at,
        idle=run.idle + attempt.started_at - idle_since if idle_since else 0,
    )
    if result.outcome == "succeeded":
        return AttemptEnded(run)
    if result is LOST or result is _TIMED_OUT:
        run = replace(run, secret=None)
    if run.cancel_requested or result.outcome == "cancelled":
        return AttemptEnded(replace(run, status="cancelled"))
    if result.outcome == "lost":
        run = replace(run, losses=run.losses + 1)
    else:
        run = replace(run, failures=run.failures + 1)
    delay = retry_delay(run, result, definition, jitter) if definition else None
    start_by = run.start_by_under(definition) if definition else None
    if delay is None or is_expired(start_by, ended_at + delay):
        return AttemptEnded(replace(run, status="failed"))
    return AttemptEnded(replace(run, status="retrying", ready_at=ended_at + delay, ended_at=None))


def add_late_output(run: Run, number: int, output: str) -> RunRevised | None:
    """Stores the output of attempt `number`, if it is the latest and ended with no report."""
    attempt = run.attempt
    if not attempt or attempt.number != number:
        return None
    if attempt.outcome not in UNFINISHED or attempt.output is not None:
        return None
    attempt = replace(attempt, output=output)
    return RunRevised(replace(run, version=run.version + 1, attempt=attempt))


def retry_delay(run: Run, result: Result, definition: Definition, jitter: float) -> Duration | None:
    """Returns the wait before a run's next attempt, or None if it gets no further attempt.

    The run's `failures` or `losses` must already include the attempt that ended with `result`.
    """
    # A notice goes to another target than the job's, so the job's policies do not apply to it.
    policy = RetryPolicy() if run.notice else definition.retry
    if result.unknown and definition.delivery == "at_most_once" and not run.notice:
        return None
    if result.outcome == "lost":
        return 0 if run.losses < MAX_LOSSES else None
    if not result.retry or result.http_status in policy.give_up_on:
        return None
    if run.failures >= policy.max_attempts:
        return None
    return policy.delay(run.failures, jitter, result.retry_after)


def _attempt_and_claim(run: Run) -> tuple[Attempt, Claim]:
    if run.attempt is None or run.claim is None:
        raise WrongState(f"a run that is {run.status} has no holder")
    return run.attempt, run.claim
