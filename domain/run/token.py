"""An attempt's token: what its holder shows in order to be believed."""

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
    run_id: str
    secret: str
    # A worker's token says when it was handed over, which saves a write at that busy moment.
    handed_at: Instant | None = None
    # For how many seconds from then its report may wait, with no harm done.
    leeway: int = 0

    def is_for(self, run: Run) -> bool:
        return run.secret is not None and compare_digest(run.secret, self.secret)


def token_of(run: Run) -> str:
    return f"{run.id}.{run.secret}"


def stamped(token: str, handed_at: Instant, leeway: int = 0) -> str:
    return f"{token}.{handed_at}.{leeway}"


def read_token(text: str) -> AttemptToken | None:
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
    """For a token from `token_of`, which needs no checking."""
    return AttemptToken(text[:36], text[37:])
