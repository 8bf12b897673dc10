"""Expands a rule into wall times, from any day on and without walking from its start."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice

from domain.schedule.recurrences.day_times import (
    DayTimes,
    clock_bits,
    copied_bits,
    periodic_bits,
    span_bits,
)
from domain.schedule.recurrences.pattern import (
    MAX_SEARCHED_DAYS,
    extra_cost,
    nth_time,
)
from domain.schedule.rrule.days import DayCursor, allowed_days
from domain.schedule.rrule.periods import periods_of
from domain.schedule.rrule.rule import SHORT_PERIODS, Rule, parse_rule
from domain.schedule.rrule.stamps import bad_rule
from domain.schedule.schedule import Schedule
from domain.schedule.wall_clock import (
    DAY_SECONDS,
    LAST_DAY,
    date_of,
    last_wall_time,
    wall_time,
    weekday_of,
    whole_seconds,
)
from domain.times import DAY, SECOND, Duration, Instant

# The spacing of a rule is estimated from this many of its first days.
_SAMPLED_DAYS = 16
# A rule has ended once this many of its periods in a row are empty. Most that never fire end so.
MAX_EMPTY_PERIODS = 150


class Expansion:
    """The pattern of a rule that has a start. `rule` has the parts that the start implies too."""

    def __init__(self, text: str, starts_at: Instant, zone: str) -> None:
        starts_at = whole_seconds(starts_at) * SECOND
        self._start = wall_time(zone, starts_at)
        self._zone = zone
        self.rule = _completed(parse_rule(text), self._start)
        self._periods = periods_of(self.rule, self._start)
        self._days = allowed_days(self.rule)
        self._times = _times_of_day(self.rule)
        length = SHORT_PERIODS.get(self.rule.frequency)
        self._extra_cost = extra_cost(length * self.rule.interval * SECOND) if length else ()
        if not length:
            # A start at the end of a gap includes the skipped times, which fire then.
            self._start = min(self._start, last_wall_time(zone, starts_at - 1) + 1)

    def between(self, first: int, last: int) -> Iterator[tuple[int, DayTimes] | None]:
        return self._until(self._end, first, last)

    @cached_property
    def spacing(self) -> Duration:
        """An estimate of the average gap between the rule's times."""
        first = self._start // DAY
        days = list(filter(None, islice(self._unbounded(first, LAST_DAY), _SAMPLED_DAYS)))
        if len(days) < 2:
            return 365 * DAY
        occurrences = sum(times.per_day for _, times in days[:-1])
        return max((days[-1][0] - days[0][0]) * DAY // occurrences, SECOND)

    @cached_property
    def _end(self) -> int:
        """The last wall time that UNTIL or COUNT allows. Raises Invalid if COUNT is too large."""
        end, until, left = (LAST_DAY + 1) * DAY - 1, self.rule.until, self.rule.limit
        if until:
            if until.kind == "utc":
                return min(last_wall_time(self._zone, until.wall), end)
            return min(until.wall + (DAY - 1 if until.kind == "date" else 0), end)
        if left is None:
            return end
        days = self._until(end, self._start // DAY, LAST_DAY)
        for day, times in filter(None, islice(days, MAX_SEARCHED_DAYS)):
            if left <= times.per_day:
                return day * DAY + nth_time(times, 0, DAY, left)
            left -= times.per_day
        if left == self.rule.limit:
            return self._start - 1
        if next(days, ()) != ():
            raise bad_rule(
                f"COUNT is not reached in {MAX_SEARCHED_DAYS:,} of the rule's days; "
                "write a smaller one, or UNTIL"
            )
        return end

    def _until(self, end: int, first: int, last: int) -> Iterator[tuple[int, DayTimes] | None]:
        """Yields the days from `first` to `last`, with their times from the start up to `end`."""
        start = self._start
        edges = start // DAY, end // DAY
        for item in self._unbounded(max(first, edges[0]), min(last, edges[1])):
            if item and item[0] in edges:
                midnight = item[0] * DAY
                bits = item[1].bits & span_bits(start - midnight, end + 1 - midnight)
                item = (item[0], DayTimes(bits)) if bits else None
            yield item

    def _unbounded(self, first: int, last: int) -> Iterator[tuple[int, DayTimes] | None]:
        """Yields the days from `first` to `last`, as if the rule had neither start nor end."""
        cursor, empty_periods = DayCursor(self._days), 0
        while first <= last and empty_periods < MAX_EMPTY_PERIODS:
            start, stop = self._periods.from_day(first)
            if start > last:
                return
            if days := self._in_period(cursor, start, stop):
                empty_periods = 0
                yield from [item for item in days if first <= item[0] <= last]
            else:
                empty_periods += 1
                yield None
            if stop > last:
                return
            yield from self._extra_cost
            first = cursor.earliest_from(stop)

    def _in_period(self, cursor: DayCursor, start: int, stop: int) -> list[tuple[int, DayTimes]]:
        """Returns the days of one period with their times. Short periods are taken by the day."""
        rule, days = self.rule, cursor.within(start, stop)
        if days and rule.frequency in SHORT_PERIODS:
            length, origin, interval = self._periods
            step = length * interval
            times = _in_periods(self._times, length, step, (origin - start * DAY_SECONDS) % step)
            return [(start, times)] if times.per_day else []
        return _chosen(rule, days) if rule.positions else [(day, self._times) for day in days]


def expansion_of(schedule: Schedule) -> Expansion:
    """Returns the expansion of a schedule that has `rrule`."""
    assert schedule.rrule is not None and schedule.starts_at is not None
    return _expansion(schedule.rrule, schedule.starts_at, schedule.timezone)


_expansion = lru_cache(maxsize=2048)(Expansion)


def _completed(rule: Rule, start: int) -> Rule:
    """Returns the rule with what it leaves open taken from its start, as RFC 5545 says."""
    day, second = divmod(start // SECOND, DAY_SECONDS)
    if not (rule.weeks or rule.year_days or rule.month_days or rule.weekdays):
        local = date_of(day)
        if rule.frequency == "YEARLY":
            rule = rule._replace(months=rule.months or (local.month,), month_days=(local.day,))
        elif rule.frequency == "MONTHLY":
            rule = rule._replace(month_days=(local.day,))
        elif rule.frequency == "WEEKLY":
            rule = rule._replace(weekdays=((0, weekday_of(day)),))
    period = SHORT_PERIODS.get(rule.frequency, DAY_SECONDS)

    def implied(unit: int, size: int) -> tuple[int, ...]:
        return (second // unit % size,) if unit < period else tuple(range(size))

    return rule._replace(
        hours=rule.hours or implied(3600, 24),
        minutes=rule.minutes or implied(60, 60),
        seconds=rule.seconds or implied(1, 60),
    )


def _times_of_day(rule: Rule) -> DayTimes:
    """Returns the times that the rule allows, with BYSETPOS applied if its periods are short."""
    length = SHORT_PERIODS.get(rule.frequency)
    if not (length and rule.positions):
        return DayTimes(clock_bits(rule.hours, rule.minutes, rule.seconds))
    # The parts at or above the period's length choose periods. Those below it are times in each.
    minutes, seconds = (rule.minutes if length > 60 else (0,)), rule.seconds if length > 1 else (0,)
    offsets = [60 * minute + second for minute in minutes for second in seconds]
    starts = clock_bits(
        rule.hours, (0,) if length > 60 else rule.minutes, (0,) if length > 1 else rule.seconds
    )
    chosen = (offsets[index] for index in _indexes(rule.positions, len(offsets)))
    return DayTimes(copied_bits(starts, chosen))


@lru_cache(maxsize=256)
def _in_periods(times: DayTimes, length: int, step: int, first: int) -> DayTimes:
    """Returns those of the times that lie in periods which are `step` apart from `first` on."""
    return DayTimes(times.bits & (periodic_bits(step, length) << first))


def _chosen(rule: Rule, days: Sequence[int]) -> list[tuple[int, DayTimes]]:
    """Returns what BYSETPOS chooses from all the times on the days of one period."""
    chosen = _chosen_by_index(rule.positions, rule.hours, rule.minutes, rule.seconds, len(days))
    return [(days[index], times) for index, times in chosen]


@lru_cache(maxsize=256)
def _chosen_by_index(
    positions: tuple[int, ...],
    hours: tuple[int, ...],
    minutes: tuple[int, ...],
    seconds: tuple[int, ...],
    days: int,
) -> list[tuple[int, DayTimes]]:
    per_day = len(hours) * len(minutes) * len(seconds)
    bits: defaultdict[int, int] = defaultdict(int)
    for index in _indexes(positions, days * per_day):
        day, in_day = divmod(index, per_day)
        hour_and_minute, second = divmod(in_day, len(seconds))
        hour, minute = divmod(hour_and_minute, len(minutes))
        bits[day] |= 1 << (3600 * hours[hour] + 60 * minutes[minute] + seconds[second])
    return [(day, DayTimes(bits[day])) for day in sorted(bits)]


def _indexes(positions: Sequence[int], size: int) -> list[int]:
    """Converts BYSETPOS to indexes in a list of that size, without those that lie outside it."""
    return [
        position - 1 if position > 0 else size + position
        for position in positions
        if abs(position) <= size
    ]
