"""A recurrence is the series of instants of one kind of schedule, before bounds and exceptions."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from domain.schedule.windows import Window
from domain.times import Duration, Instant


class Recurrence(Protocol):
    """A series of instants. The windows passed to its methods are sorted and do not overlap."""

    @property
    def spacing(self) -> Duration | None:
        """The average gap between instants, or None if there is only one instant."""

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        """Returns the earliest instant that lies in any of the windows."""

    def count_in(self, windows: Sequence[Window]) -> int:
        """Returns how many instants lie in the windows."""


class Once(NamedTuple):
    """The single instant of a one-off schedule."""

    at: Instant
    spacing: None = None

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        return self.at if self.count_in(windows) else None

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(after < self.at <= until for after, until in windows)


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
