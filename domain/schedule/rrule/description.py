"""Describes a recurrence rule in English."""

from collections.abc import Sequence

from domain.schedule.cron.description import describe_times
from domain.schedule.cron.fields import MONTH_NAMES
from domain.schedule.cron.times import read_times
from domain.schedule.rrule.rule import SHORT_PERIODS, Frequency, Rule
from domain.schedule.rrule.stamps import Stamp
from domain.schedule.wall_clock import WEEKDAYS, date_of
from domain.schedule.wording.phrases import counted, every, listed, nth, ordinal, ranges, times
from domain.times import DAY, format_instant

_UNITS: dict[Frequency, str] = {
    "SECONDLY": "second",
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}


def describe_rule(rule: Rule) -> str:
    """Returns a phrase such as `at 09:00 every 2 weeks on Tuesday`, for an `Expansion`'s rule."""
    unit = _UNITS[rule.frequency]
    period = every(counted(rule.interval, unit))
    if rule.frequency in SHORT_PERIODS:
        phrases = [period, *_within_day(rule)]
    else:
        fields = (",".join(map(str, field)) for field in (rule.seconds, rule.minutes, rule.hours))
        phrases = [describe_times(read_times(*fields)), period]
    clauses = [" ".join([*phrases, *_days(rule)])]
    if rule.positions:
        chosen = listed(map(nth, _from_both_ends(rule.positions)))
        clauses.append(f"but only the {chosen} of these in each {unit}")
    if rule.limit:
        clauses.append(times(rule.limit))
    if rule.until:
        clauses.append(f"until {_stamp(rule.until)}")
    return ", ".join(clauses)


def _within_day(rule: Rule) -> list[str]:
    """Describes the seconds, minutes and hours of a rule that repeats within a day."""
    length = SHORT_PERIODS[rule.frequency]
    phrases = []
    for unit, seconds, size, values in (
        ("second", 1, 60, rule.seconds),
        ("minute", 60, 60, rule.minutes),
        ("hour", 3600, 24, rule.hours),
    ):
        is_within_period = seconds < length
        if values != ((0,) if is_within_period else tuple(range(size))):
            lead = "at" if is_within_period else "during"
            phrases.append(f"{lead} {unit}{'s' * (len(values) > 1)} {listed(ranges(values))}")
    return phrases


def _days(rule: Rule) -> list[str]:
    conditions = []
    if rule.month_days:
        in_month = "" if rule.frequency == "MONTHLY" or rule.months else " of the month"
        conditions.append(f"the {_places(rule.month_days, 'day')}{in_month}")
    if rule.year_days:
        conditions.append(f"the {_places(rule.year_days, 'day')} of the year")
    if rule.weekdays:
        conditions.append(listed(_weekdays(rule), "or" if conditions else "and"))
    phrases = [f"on {' if that is '.join(conditions)}"] if conditions else []
    if rule.weeks:
        phrases.append(f"in the {_places(rule.weeks, 'week')}")
    if rule.months:
        phrases.append(f"in {listed(ranges(rule.months, lambda month: MONTH_NAMES[month - 1]))}")
    return phrases


def _weekdays(rule: Rule) -> list[str]:
    plain = [weekday for place, weekday in rule.weekdays if not place]
    numbered = sorted((place < 0, place, weekday) for place, weekday in rule.weekdays if place)
    return [
        *ranges(plain, WEEKDAYS.__getitem__),
        *(f"the {nth(place)} {WEEKDAYS[weekday]}" for _, place, weekday in numbered),
    ]


def _places(places: Sequence[int], noun: str) -> str:
    """Writes `1st, 15th and last day`."""
    forwards = ranges([place for place in places if place > 0], ordinal)
    return f"{listed([*forwards, *(nth(place) for place in places if place < 0)])} {noun}"


def _from_both_ends(places: Sequence[int]) -> list[int]:
    return sorted(places, key=lambda place: (place < 0, place))


def _stamp(stamp: Stamp) -> str:
    if stamp.kind == "date":
        return str(date_of(stamp.wall // DAY))
    clock = format_instant(stamp.wall)[: len("2027-01-05T09:00:00")].replace("T", " ")
    return clock.removesuffix(":00") + (" UTC" if stamp.kind == "utc" else "")
