"""Attempt tokens, with which the owner of an attempt authenticates its heartbeats and reports."""

import re
from hmac import compare_digest
from typing import NamedTuple

from domain.run.run import Run
from domain.times import Instant

_TOKEN = re.compile(
    r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.([0-9a-f]{1,64})"
    r"(?:\.([0-9]{1,15})\.([0-9]))?"
)


class AttemptToken(NamedTuple):
    """A parsed attempt token. As text it is `run_id.secret`, and may end `.handed_at.leeway`."""

    run_id: str
    secret: str
    # When a worker got the attempt. Carrying this in the token saves a write at each dispatch.
    handed_at: Instant | None = None
    # For how many seconds after `handed_at` the recording of the worker's report may be deferred.
    leeway: int = 0

    def is_for(self, run: Run) -> bool:
        """Whether this is the token of the run's latest attempt, and that was not taken over."""
        return run.secret is not None and compare_digest(run.secret, self.secret)


def token_of(run: Run) -> str:
    """Returns the attempt token of a claimed run."""
    return f"{run.id}.{run.secret}"


def stamped(token: str, handed_at: Instant, leeway: int = 0) -> str:
    """Returns an attempt token as a worker gets it, with `handed_at` and `leeway` added."""
    return f"{token}.{handed_at}.{leeway}"


def read_token(text: str) -> AttemptToken | None:
    """Parses an attempt token that a caller sent. Returns None if it is malformed."""
    match = _TOKEN.fullmatch(text)
    if not match:
        return None
    run_id, secret, handed_at, leeway = match.groups()
    return (
        AttemptToken(run_id, secret, int(handed_at), int(leeway))
        if handed_at
        else AttemptToken(run_id, secret)
    )


def split_token(text: str) -> AttemptToken:
    """Parses a token from `token_of` quickly, with no checks. Never use it on a caller's text."""
    return AttemptToken(text[:36], text[37:])
