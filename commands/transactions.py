"""Running a command's work in a transaction."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from commands.ports import Conflict, Session, Store
from domain.errors import Unavailable

T = TypeVar("T")

_TRIES = 8


def transact(store: Store, work: Callable[[Session], T]) -> T:
    """After a conflict the work is done again, on what the winner left."""
    for _ in range(_TRIES):
        try:
            with store.transaction() as session:
                return work(session)
        except Conflict:
            continue
    raise Unavailable("other requests keep changing the same things; try again")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Large work goes in short transactions, so that nobody waits long for its locks."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
