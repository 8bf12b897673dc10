"""Describes a cron expression in English. Expressions with the same meaning read alike."""

from collections.abc import Sequence

from domain.schedule.cron.days import Days, MonthDays, Weekdays
from domain.schedule.cron.expression import parse_cron
from domain.schedule.cron.fields import MONTH_NAMES, WEEKDAY_NAMES
from domain.schedule.cron.times import Times
from domain.schedule.wording.phrases import (
    consecutive,
    counted,
    every,
    listed,
    nth,
    ordinal,
    ranges,
)

_MAX_TIMES_LISTED = 6
_MAX_HOURS_LISTED = 4


def describe_cron(expression: str) -> str:
    """Returns a phrase such as `at 02:00 every day`."""
    times, days = parse_cron(expression)
    on_days = _days(days)
    in_years = f"in {listed(ranges(days.years))}" if days.years else ""
    on_days = on_days or ("every day" if _are_few(times) else "")
    return _joined(describe_times(times), on_days, in_years)


def describe_times(times: Times) -> str:
    """Returns a phrase such as `at 02:00` or `every 15 minutes`."""
    return _clock_times(times) if _are_few(times) else _repeating_times(times)


def _are_few(times: Times) -> bool:
    return times.per_day <= _MAX_TIMES_LISTED and len(times.hours) <= _MAX_HOURS_LISTED


def _joined(*phrases: str) -> str:
    return " ".join(filter(None, phrases))


def _clock_times(times: Times) -> str:
    return "at " + listed(
        f"{hour:02}:{minute:02}" + (f":{second:02}" if any(times.seconds) else "")
        for hour in times.hours
        for minute in times.minutes
        for second in times.seconds
    )


def _repeating_times(times: Times) -> str:
    """Describes times of day that are too many to list, such as `every 15 minutes`."""
    seconds, minutes, hours = times.seconds, times.minutes, times.hours
    if seconds == (0,) and len(minutes) == 1:
        return _hourly(hours, minutes[0])
    by_second = _every_step(seconds, 60, "second")
    if seconds == (0,):
        phrase = _every_step(minutes, 60, "minute") or f"at {_numbered(minutes, 'minute')}"
    elif len(minutes) == 60:
        phrase = by_second or f"at {_numbered(seconds, 'second')} of every minute"
    elif by_second:
        phrase = f"{by_second} during {_numbered(minutes, 'minute')}"
    else:
        phrase = f"at {_numbered(seconds, 'second')} of {_numbered(minutes, 'minute')}"
    if len(hours) == 24:
        names_minutes = phrase[-1].isdigit()
        return f"{phrase} of every hour" if names_minutes else phrase
    if step := _step(hours, 24):
        return f"{phrase} during every {ordinal(step)} hour"
    spans = (f"from {first:02}:00 to {last:02}:59" for first, last in _hour_spans(hours))
    return f"{phrase} {listed(spans)}"


def _hourly(hours: Sequence[int], minute: int) -> str:
    if steady := _every_step(hours, 24, "hour"):
        return f"{steady} at {counted(minute, 'minute')} past" if minute else steady
    spans = _hour_spans(hours)
    if any(first == last for first, last in spans):
        return "at " + listed(f"{hour:02}:{minute:02}" for hour in hours)
    return "every hour " + listed(
        f"from {first:02}:{minute:02} to {last:02}:{minute:02}" for first, last in spans
    )


def _hour_spans(hours: Sequence[int]) -> list[tuple[int, int]]:
    """Returns the first and last hour of each unbroken span, joining spans across midnight."""
    spans = consecutive(hours)
    if 0 in hours and 23 in hours:
        return [*spans[1:-1], (spans[-1][0], spans[0][1])]
    return spans


def _step(values: Sequence[int], size: int) -> int | None:
    """Returns the gap between the values, if they start at 0 and divide the field evenly."""
    step, uneven = divmod(size, len(values))
    steady = not uneven and step < size and list(values) == list(range(0, size, step))
    return step if steady else None


def _every_step(values: Sequence[int], size: int, unit: str) -> str | None:
    """Returns a phrase such as `every 5 minutes`, if the values divide their field evenly."""
    step = _step(values, size)
    return every(counted(step, unit)) if step else None


def _numbered(values: Sequence[int], unit: str) -> str:
    return f"{unit if len(values) == 1 else unit + 's'} {listed(ranges(values))}"


def _days(days: Days) -> str:
    """Describes the matching days, or returns an empty string if every day matches."""
    months = listed(ranges(days.months, lambda month: MONTH_NAMES[month - 1]))
    in_months = "" if len(days.months) == 12 else f"in {months}"
    of_months = f"of {months if in_months else 'every month'}"
    any_date, any_weekday = len(days.month_days.plain) == 31, len(days.weekdays.plain) == 7
    if (any_date and any_weekday) if days.needs_both else (any_date or any_weekday):
        return in_months and f"every day {in_months}"

    dates = _month_days(days.month_days)
    weekly, monthly = _weekly(days.weekdays), _monthly(days.weekdays)
    if days.needs_both and not (any_date or any_weekday):
        return f"on {listed(dates)} {of_months}, if it falls on {listed(weekly + monthly, 'or')}"
    in_month = ([] if any_date else dates) + monthly
    phrases = [f"on {listed(in_month)} {of_months}"] if in_month else []
    if weekly and not any_weekday:
        lead = "on" if any(" to " in words for words in weekly) else "every"
        phrases.append(_joined(lead, listed(weekly), in_months))
    return ", and ".join(phrases)


def _month_days(field: MonthDays) -> list[str]:
    plain = ranges(sorted(field.plain), ordinal)
    if field.plain == set(range(1, 32, 2)):
        plain = ["odd-numbered days"]
    return [
        *(f"the {word}" if index == 0 else word for index, word in enumerate(plain)),
        *(f"the weekday nearest the {ordinal(day)}" for day in sorted(field.weekday_nearest)),
        *(
            f"the {ordinal(back + 1)}-to-last day" if back else "the last day"
            for back in sorted(field.before_last, reverse=True)
        ),
        *(["the last weekday"] if field.last_weekday else []),
    ]


def _weekly(field: Weekdays) -> list[str]:
    from_monday = sorted(weekday or 7 for weekday in field.plain)
    if {0, 1} <= field.plain and len(spans := consecutive(from_monday)) == 2:
        # The two spans join across the weekend, as in Friday to Monday.
        from_monday = list(range(spans[1][0], spans[0][1] + 8))
    return ranges(from_monday, lambda weekday: WEEKDAY_NAMES[weekday % 7])


def _monthly(field: Weekdays) -> list[str]:
    return [
        *(f"the {nth(place)} {WEEKDAY_NAMES[weekday]}" for place, weekday in sorted(field.nth)),
        *(f"the last {WEEKDAY_NAMES[weekday]}" for weekday in sorted(field.last)),
    ]
