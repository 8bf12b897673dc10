"""An attempt, which is one try at a run, and the ways in which it can end."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.times import Duration, Instant

Outcome: TypeAlias = Literal["succeeded", "failed", "timed_out", "lost", "cancelled"]

# The outcomes of attempts whose owner never said how the work went. Any part may have been done.
UNFINISHED: frozenset[Outcome] = frozenset({"timed_out", "lost"})

TEXT_LIMIT = 4096
_CUT_NOTICE = "[earlier output is left out]\n"


class Attempt(Struct, frozen=True, array_like=True, gc=False):
    """One try at a run. `holder` names its owner, which is a process or a worker.

    While the attempt is claimed ahead, `started_at` is the time at which it will start.
    """

    number: int
    holder: str
    started_at: Instant
    ended_at: Instant | None = None
    outcome: Outcome | None = None
    http_status: int | None = None
    error: str | None = None
    output: str | None = None


class Result(Struct, frozen=True, gc=False):
    """How an attempt ended, as its owner reports it."""

    outcome: Outcome
    error: str | None = None
    output: str | None = None
    http_status: int | None = None
    # False asks for no further attempt, whatever the job's retry policy allows.
    retry: bool = True
    # The least wait before the next attempt that the target asked for.
    retry_after: Duration | None = None
    # The target may have done the work, as when the connection broke after sending.
    unknown: bool = False


def storable(text: str | bytes) -> str:
    """Returns the first 4 KiB of the text, with NUL and invalid Unicode replaced."""
    raw = text if isinstance(text, bytes) else text[:TEXT_LIMIT].encode(errors="surrogatepass")
    whole = raw[: TEXT_LIMIT + 3].decode(errors="replace").replace("\0", "\ufffd")
    return whole.encode()[:TEXT_LIMIT].decode(errors="ignore")


def storable_end(text: str) -> str:
    """Returns the last 4 KiB of the text, cleaned as by `storable`, under a line that says so."""
    raw = text[-TEXT_LIMIT - 1 :].encode(errors="surrogatepass")
    whole = raw.decode(errors="replace").replace("\0", "\ufffd").encode()
    if len(whole) <= TEXT_LIMIT:
        return whole.decode()
    return _CUT_NOTICE + whole[len(_CUT_NOTICE) - TEXT_LIMIT :].decode(errors="ignore")
