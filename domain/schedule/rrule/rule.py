"""Parses the parts of a recurrence rule, such as `FREQ=WEEKLY;INTERVAL=2;BYDAY=TU`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias, get_args

from domain.schedule.rrule.stamps import Stamp, bad_rule, parse_stamp
from domain.schedule.schedule import MAX_COUNT
from domain.schedule.wall_clock import WEEKDAYS
from domain.schedule.wording.phrases import listed
from domain.schedule.wording.quoting import quote

Frequency: TypeAlias = Literal[
    "SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"
]
FREQUENCIES: tuple[Frequency, ...] = get_args(Frequency)
# The length in seconds of each period that is shorter than a day.
SHORT_PERIODS: dict[Frequency, int] = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}

MAX_RULE_LENGTH = 1000
_MAX_VALUES = 64
_MAX_INTERVAL = 1_000_000

_WEEKDAY_CODES = [name[:2].upper() for name in WEEKDAYS]
_NUMBER = re.compile(r"[+-]?[0-9]{1,10}")
_NTH_WEEKDAY = re.compile(rf"([+-]?[0-9]{{1,2}})?({'|'.join(_WEEKDAY_CODES)})")

# The lowest and highest value of each part that lists numbers. One that takes -1 does not take 0.
_NUMBER_LISTS = {
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_NUMBER_LISTS)
# RFC 5545 gives these parts no meaning with these frequencies.
_NOT_WITH: dict[str, tuple[Frequency, ...]] = {
    "BYWEEKNO": FREQUENCIES[:-1],
    "BYYEARDAY": ("DAILY", "WEEKLY", "MONTHLY"),
    "BYMONTHDAY": ("WEEKLY",),
}


class Rule(NamedTuple):
    """A parsed rule. Lists are sorted, and are empty where the rule lacks the part. Monday is 0."""

    frequency: Frequency
    interval: int
    limit: int | None
    until: Stamp | None
    week_start: int
    months: tuple[int, ...]
    weeks: tuple[int, ...]
    year_days: tuple[int, ...]
    month_days: tuple[int, ...]
    # Each is (nth, weekday). `nth` is 0 for every such weekday, and -1 for the last.
    weekdays: tuple[tuple[int, int], ...]
    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]
    positions: tuple[int, ...]

    @property
    def nth_is_in_month(self) -> bool:
        """Whether `2TU` is the second Tuesday of a month, and not of the year."""
        return self.frequency == "MONTHLY" or bool(self.months)


def read_rule(text: str) -> str:
    """Validates a rule, and returns it in capitals, without spaces or empty parts."""
    parts = "".join(text.split()).upper().split(";")
    canonical = ";".join(filter(None, parts))
    if len(canonical) > MAX_RULE_LENGTH:
        raise bad_rule(f"has {len(canonical):,} characters; the limit is {MAX_RULE_LENGTH:,}")
    # Dropping a space between two values would join them, so the text as written is checked too.
    if joined := re.search(r"\w{1,12}\s+\w{1,12}", text):
        raise bad_rule(f"{quote(joined[0])} has a space; separate parts with ';', values with ','")
    parse_rule(canonical)
    return canonical


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    """Parses a rule that is in the canonical form that `read_rule` returns."""
    parts = _parts(text)
    numbers = {
        name: _numbers(name, parts.get(name), *_NUMBER_LISTS[name]) for name in _NUMBER_LISTS
    }
    rule = Rule(
        frequency=_frequency(parts.get("FREQ")),
        interval=_number("INTERVAL", parts.get("INTERVAL", "1"), 1, _MAX_INTERVAL),
        limit=_number("COUNT", parts["COUNT"], 1, MAX_COUNT) if "COUNT" in parts else None,
        until=parse_stamp("UNTIL", parts["UNTIL"]) if "UNTIL" in parts else None,
        week_start=_week_start(parts.get("WKST", "MO")),
        months=numbers["BYMONTH"],
        weeks=numbers["BYWEEKNO"],
        year_days=numbers["BYYEARDAY"],
        month_days=numbers["BYMONTHDAY"],
        weekdays=tuple(sorted(set(map(_nth_weekday, _values("BYDAY", parts.get("BYDAY")))))),
        hours=numbers["BYHOUR"],
        minutes=numbers["BYMINUTE"],
        seconds=numbers["BYSECOND"],
        positions=numbers["BYSETPOS"],
    )
    _check_combination(rule, parts)
    return rule


def _parts(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in filter(None, text.split(";")):
        name, equals, value = part.partition("=")
        if not equals:
            raise bad_rule(f"{quote(part)} is not NAME=VALUE; write a rule like 'FREQ=DAILY'")
        if name not in _PARTS:
            raise bad_rule(f"the part {quote(name)} is not supported; use {listed(_PARTS, 'or')}")
        if name in parts:
            raise bad_rule(f"has {name} twice; keep one")
        parts[name] = value
    return parts


def _frequency(text: str | None) -> Frequency:
    if text not in FREQUENCIES:
        fault = "needs FREQ" if text is None else f"FREQ cannot be {quote(text)}"
        raise bad_rule(f"{fault}; write {listed(FREQUENCIES, 'or')}")
    return text


def _values(name: str, text: str | None) -> list[str]:
    values = [] if text is None else text.split(",")
    if len(values) > _MAX_VALUES:
        raise bad_rule(f"{name} has {len(values)} values; the limit is {_MAX_VALUES}")
    return values


def _numbers(name: str, text: str | None, low: int, high: int) -> tuple[int, ...]:
    return tuple(sorted({_number(name, value, low, high) for value in _values(name, text)}))


def _number(name: str, text: str, low: int, high: int) -> int:
    if _NUMBER.fullmatch(text) and low <= int(text) <= high and (low >= 0 or int(text)):
        return int(text)
    allowed = f"{low} to {high:,}" if low >= 0 else f"1 to {high}, or -1 to {low} from the end"
    raise bad_rule(f"{name} cannot be {quote(text)}; write {allowed}")


def _week_start(text: str) -> int:
    if text not in _WEEKDAY_CODES:
        raise bad_rule(f"WKST cannot be {quote(text)}; write {listed(_WEEKDAY_CODES, 'or')}")
    return _WEEKDAY_CODES.index(text)


def _nth_weekday(text: str) -> tuple[int, int]:
    found = _NTH_WEEKDAY.fullmatch(text)
    if not found or (found[1] and not int(found[1])):
        raise bad_rule(
            f"BYDAY cannot be {quote(text)}; write {listed(_WEEKDAY_CODES, 'or')}, "
            "or one like '2TU' for the second Tuesday or '-1FR' for the last Friday"
        )
    return int(found[1] or 0), _WEEKDAY_CODES.index(found[2])


def _check_combination(rule: Rule, parts: dict[str, str]) -> None:
    """Raises Invalid for parts that RFC 5545 does not allow together."""
    if "COUNT" in parts and "UNTIL" in parts:
        raise bad_rule("has both COUNT and UNTIL; keep one of them")
    for name, frequencies in _NOT_WITH.items():
        if name in parts and rule.frequency in frequencies:
            raise bad_rule(f"{name} cannot be used with FREQ={rule.frequency}")
    if rule.positions and sum(name.startswith("BY") for name in parts) == 1:
        raise bad_rule("BYSETPOS needs another BY part to choose from, such as BYDAY")
    if furthest := max((abs(nth) for nth, _ in rule.weekdays), default=0):
        if rule.frequency not in ("MONTHLY", "YEARLY") or rule.weeks:
            raise bad_rule("a number in BYDAY needs FREQ=MONTHLY, or FREQ=YEARLY without BYWEEKNO")
        period, weeks = ("month", 5) if rule.nth_is_in_month else ("year", 53)
        if furthest > weeks:
            raise bad_rule(f"BYDAY counts to {furthest}, but a {period} has {weeks} weeks at most")
