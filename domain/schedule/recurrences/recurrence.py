"""A recurrence is the series of instants of one kind of schedule, before bounds and exceptions."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from domain.schedule.windows import Window
from domain.times import Duration, Instant


class Recurrence(Protocol):
    """A series of instants. The windows passed to its methods are sorted and do not overlap."""

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        """Returns the earliest instant that lies in any of the windows."""

    def count_in(self, windows: Sequence[Window]) -> int:
        """Returns how many instants lie in the windows."""

    def nth_in(self, windows: Sequence[Window], nth: int, *, is_limited: bool) -> Instant | None:
        """Returns the nth instant in the windows, counted from 1, or None if there are fewer.

        With `is_limited`, it raises SearchLimitReached instead of taking long.
        """


class Once(NamedTuple):
    """The single instant of a one-off schedule, or None if a calendar skips it."""

    at: Instant | None

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        return self.at if self.count_in(windows) else None

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(self.at is not None and after < self.at <= until for after, until in windows)

    def nth_in(self, windows: Sequence[Window], nth: int, *, is_limited: bool) -> Instant | None:
        return self.first_in(windows) if nth == 1 else None


class FixedRate(NamedTuple):
    """The instants that lie a whole number of intervals before or after `anchor`."""

    anchor: Instant
    spacing: Duration

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        for after, until in windows:
            instant = after + self.spacing - (after - self.anchor) % self.spacing
            if instant <= until:
                return instant
        return None

    def count_in(self, windows: Sequence[Window]) -> int:
        anchor, spacing = self
        return sum(
            (until - anchor) // spacing - (after - anchor) // spacing for after, until in windows
        )

    def nth_in(self, windows: Sequence[Window], nth: int, *, is_limited: bool) -> Instant | None:
        for window in windows:
            found = self.count_in([window])
            if nth <= found:
                return (
                    self.anchor + ((window[0] - self.anchor) // self.spacing + nth) * self.spacing
                )
            nth -= found
        return None
