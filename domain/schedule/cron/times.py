"""The times of day at which a cron expression fires, in milliseconds since midnight."""

from bisect import bisect_left
from copy import copy
from functools import cached_property, lru_cache

from croniter import croniter

from domain.schedule.cron.fields import HOURS, MINUTES, SECONDS
from domain.schedule.wall_clock import whole_seconds
from domain.times import SECOND, Duration


class Times:
    """The times of day that match an expression's second, minute and hour fields."""

    def __init__(self, seconds: str, minutes: str, hours: str) -> None:
        self.seconds = SECONDS.values(seconds)
        self.minutes = MINUTES.values(minutes)
        self.hours = HOURS.values(hours)
        self.per_day = len(self.hours) * len(self.minutes) * len(self.seconds)
        # A fixed-time expression fires once for a time that a clock change skips or repeats.
        self.fixed = not (minutes.startswith("*") or hours.startswith("*"))

    @property
    def second_pass(self) -> "Times | None":
        return None if self.fixed else self

    def first_from(self, time: Duration) -> Duration:
        """Returns the first time at or after `time`, which is a day or more if none is left."""
        return _step(self, whole_seconds(time))

    def count(self, start: Duration, end: Duration) -> int:
        """Counts the times in [start, end), without stepping through them."""
        return self._count_before(end) - self._count_before(start)

    def _count_before(self, time: Duration) -> int:
        minutes, second = divmod(whole_seconds(time), 60)
        hour, minute = divmod(minutes, 60)
        earlier_minutes = bisect_left(self.hours, hour) * len(self.minutes)
        if hour not in self.hours:
            return earlier_minutes * len(self.seconds)
        earlier_minutes += bisect_left(self.minutes, minute)
        this_minute = bisect_left(self.seconds, second) if minute in self.minutes else 0
        return earlier_minutes * len(self.seconds) + this_minute

    @cached_property
    def _stepper(self) -> croniter:
        # croniter is given only plain lists and a day with no zone: it reads `9-9` as every
        # hour, and fires a fixed time twice when the clocks go back.
        fields = ((self.seconds, SECONDS), (self.minutes, MINUTES), (self.hours, HOURS))
        lists = (
            "*" if len(values) == field.size else ",".join(map(str, values))
            for values, field in fields
        )
        return croniter(" ".join(lists) + " * * *", start_time=0, second_at_beginning=True)


read_times = lru_cache(maxsize=8192)(Times)


# A step costs tens of microseconds, and is the same for every day and zone.
@lru_cache(maxsize=65536)
def _step(times: Times, second: int) -> Duration:
    """Returns the first of `times` at or after that second of the day."""
    # A croniter keeps its position, so threads must not share one.
    stepper = copy(times._stepper)
    return round(stepper.get_next(float, start_time=second - 1)) * SECOND
