"""Sets of times of day, held as one bit for each second, so that dense ones are cheap too."""

from collections.abc import Iterable
from functools import lru_cache

from domain.schedule.wall_clock import DAY_SECONDS, whole_seconds
from domain.times import SECOND, Duration

WHOLE_DAY = (1 << DAY_SECONDS) - 1


class DayTimes:
    """The times at which something fires on one day. Bit n of `bits` is the day's nth second.

    `repeated` has the bits of those that fire on the second pass, if the clocks go back. If `fixed`
    is set, times that the clocks skip fire at the end of the gap.
    """

    __slots__ = ("bits", "fixed", "per_day", "repeated")

    def __init__(self, bits: int, *, repeated: int = 0, fixed: bool = True) -> None:
        self.bits, self.repeated, self.fixed = bits, repeated, fixed
        self.per_day = bits.bit_count()

    @property
    def second_pass(self) -> "DayTimes | None":
        return DayTimes(self.repeated) if self.repeated else None

    def union(self, other: "DayTimes") -> "DayTimes":
        if other is self:
            return self
        repeated = self.repeated | other.repeated
        return DayTimes(self.bits | other.bits, repeated=repeated, fixed=self.fixed)

    def first_from(self, time: Duration) -> Duration:
        second = whole_seconds(time)
        later = self.bits >> second
        return (second + (later & -later).bit_length() - 1) * SECOND

    def count(self, start: Duration, end: Duration) -> int:
        first, stop = whole_seconds(start), min(whole_seconds(end), self.bits.bit_length())
        if first >= stop:
            return 0
        return ((self.bits >> first) & ((1 << (stop - first)) - 1)).bit_count()


def span_bits(start: Duration, end: Duration) -> int:
    """Returns the bits of the day's seconds in [start, end). Either may lie outside the day."""
    first, stop = max(whole_seconds(start), 0), min(whole_seconds(end), DAY_SECONDS)
    return ((1 << (stop - first)) - 1) << first if first < stop else 0


def copied_bits(bits: int, offsets: Iterable[int]) -> int:
    """Returns the union of copies of `bits`, one moved later by each offset in seconds."""
    union = 0
    for offset in offsets:
        union |= bits << offset
    return union


def clock_bits(hours: Iterable[int], minutes: Iterable[int], seconds: Iterable[int]) -> int:
    """Returns the bits of every combination of an hour, a minute and a second."""
    in_hour = copied_bits(copied_bits(1, seconds), (60 * minute for minute in minutes))
    return copied_bits(in_hour, (3600 * hour for hour in hours))


@lru_cache(maxsize=256)
def periodic_bits(step: int, width: int) -> int:
    """Returns the bits of the first `width` seconds in every `step` of a day."""
    bits = (1 << width) - 1
    while step < DAY_SECONDS:
        bits |= (bits << step) & WHOLE_DAY
        step *= 2
    return bits
