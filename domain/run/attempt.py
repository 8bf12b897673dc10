"""One try at a run, and how it can end."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.times import Duration, Instant

Outcome: TypeAlias = Literal["succeeded", "failed", "timed_out", "lost", "cancelled"]

# The holder gave no verdict on the work, of which any part may have been done.
UNFINISHED: frozenset[Outcome] = frozenset({"timed_out", "lost"})

TEXT_LIMIT = 4096
_CUT_MARK = "[earlier output is left out]\n"


class Attempt(Struct, frozen=True, array_like=True, gc=False):
    """While it is claimed ahead, `started_at` is when it will start."""

    number: int
    holder: str
    started_at: Instant
    ended_at: Instant | None = None
    outcome: Outcome | None = None
    http_status: int | None = None
    error: str | None = None
    output: str | None = None


class Result(Struct, frozen=True, gc=False):
    """What a holder says of its attempt."""

    outcome: Outcome
    error: str | None = None
    output: str | None = None
    http_status: int | None = None
    retry: bool = True
    retry_after: Duration | None = None
    # The target may have done the work, as when the connection broke after sending.
    unknown: bool = False


def storable(text: str | bytes) -> str:
    """Cut text to 4 KiB, and replace NUL and whatever is not Unicode."""
    raw = text if isinstance(text, bytes) else text[:TEXT_LIMIT].encode(errors="surrogatepass")
    whole = raw[: TEXT_LIMIT + 3].decode(errors="replace").replace("\0", "\ufffd")
    return whole.encode()[:TEXT_LIMIT].decode(errors="ignore")


def storable_end(text: str) -> str:
    """Like `storable`, but keeps the end of the text, after a line that marks the cut."""
    raw = text[-TEXT_LIMIT - 1 :].encode(errors="surrogatepass")
    whole = raw.decode(errors="replace").replace("\0", "\ufffd").encode()
    if len(whole) <= TEXT_LIMIT:
        return whole.decode()
    return _CUT_MARK + whole[len(_CUT_MARK) - TEXT_LIMIT :].decode(errors="ignore")
