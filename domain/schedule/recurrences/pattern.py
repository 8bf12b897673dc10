"""A pattern is a series of wall times, listed a day at a time. `zoned.py` gives it a zone."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Protocol, TypeVar

from domain.times import DAY, SECOND, Duration

# How many days one search may examine. This bounds the time that any schedule takes to evaluate.
MAX_SEARCHED_DAYS = 2000


class TimesOfDay(Protocol):
    """The times at which a pattern fires on one day, in milliseconds since midnight."""

    @property
    def per_day(self) -> int:
        """How many times there are."""

    @property
    def fixed(self) -> bool:
        """Whether times that the clocks skip fire at the end of the gap."""

    @property
    def second_pass(self) -> "TimesOfDay | None":
        """The times that fire when the clocks read them a second time."""

    def first_from(self, time: Duration) -> Duration:
        """Returns the first time at or after `time`. There must be one."""

    def count(self, start: Duration, end: Duration) -> int:
        """Counts the times in [start, end)."""


_Times = TypeVar("_Times", bound=TimesOfDay, covariant=True)


class Pattern(Protocol[_Times]):
    def between(self, first: int, last: int) -> Iterator[tuple[int, _Times] | None]:
        """Yields each day from `first` to `last` that has times, with them, in order.

        It yields None for each day that it examined in vain, so that a caller can give up.
        """


class SearchLimitReached(Exception):
    """A search has examined `MAX_SEARCHED_DAYS` days, and more remain."""


def extra_cost(step: Duration) -> tuple[None, ...]:
    """Returns what a pattern of times `step` apart yields with each day, to shorten its searches.

    If its times differ from day to day, a day takes three times as long to examine.
    """
    return (None, None) if DAY % step and step % DAY else ()


def nth_time(times: TimesOfDay, start: Duration, end: Duration, nth: int) -> Duration:
    """Returns the nth of the times in [start, end), counted from 1. There must be so many."""
    seconds = range(times.first_from(start), end, SECOND)
    return seconds[bisect_left(seconds, nth, key=lambda last: times.count(start, last + 1))]
