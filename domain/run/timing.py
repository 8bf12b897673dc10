"""The comparisons of times that decide whether an attempt runs, may be revoked, or comes too late.

They take plain values, since their callers hold a `Run`, a `Dispatch` or a row of the read side.
"""

from typing import Literal

from domain.times import Instant


def is_claimed_ahead(starts_at: Instant, now: Instant) -> bool:
    """Whether a claimed attempt has yet to start.

    Its run is stored as `running` from the claim on, but users see it in its `unclaimed_status`
    until the attempt starts.
    """
    return starts_at > now


def unclaimed_status(*, has_had_attempt: bool) -> Literal["waiting", "retrying"]:
    """Returns the status of an open run while none of its attempts is running."""
    return "retrying" if has_had_attempt else "waiting"


def is_beyond_watermark(starts_at: Instant, watermark: Instant) -> bool:
    """Whether a claimed attempt starts after the dispatch watermark of the lease that it is under.

    A process raises its watermark before it sends anything. So an attempt beyond the watermark has
    not been sent and can be revoked, while any other attempt may have reached its target.
    """
    return starts_at > watermark


def is_expired(start_by: Instant | None, at: Instant) -> bool:
    """Whether `at` is too late to start an attempt. A `start_by` of None never expires."""
    return start_by is not None and at > start_by
