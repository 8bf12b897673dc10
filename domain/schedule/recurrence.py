"""The instants that a kind of schedule gives, before its bounds and exceptions."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from domain.schedule.windows import Window
from domain.times import Duration, Instant


class Recurrence(Protocol):
    """Windows are given in order, and do not overlap."""

    @property
    def spacing(self) -> Duration | None: ...

    def first_in(self, windows: Sequence[Window]) -> Instant | None: ...

    def count_in(self, windows: Sequence[Window]) -> int: ...


class Once(NamedTuple):
    at: Instant
    spacing: None = None

    def first_in(self, windows: Sequence[Window]) -> Instant | None:
        return self.at if self.count_in(windows) else None

    def count_in(self, windows: Sequence[Window]) -> int:
        return sum(after < self.at <= until for after, until in windows)


class FixedRate(NamedTuple):
    """A grid through `anchor`, in both directions."""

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
