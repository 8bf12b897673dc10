"""Runs a command's work in a transaction, and splits large work into several."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from commands.ports import Conflict, Session, Store
from domain.errors import Unavailable

T = TypeVar("T")

_TRIES = 8


def transact(store: Store, work: Callable[[Session], T]) -> T:
    """Runs `work` in a transaction and returns its result. After a `Conflict` it runs it again.

    Raises `Unavailable` if every try ends in a conflict.
    """
    for _ in range(_TRIES):
        try:
            with store.transaction() as session:
                return work(session)
        except Conflict:
            continue
    raise Unavailable("other requests keep changing the same things; try again")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Yields slices of up to `size` items, so that no transaction holds its locks for long."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
