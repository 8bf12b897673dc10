"""Writes lists, ranges and amounts in English."""

from collections.abc import Callable, Iterable, Sequence

from domain.times import DAY, HOUR, MINUTE, SECOND, Duration

_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """Joins words as in a sentence: `a`, `a and b`, `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def ranges(values: Sequence[int], name: Callable[[int], str] = str) -> list[str]:
    """Names each of the sorted values, and shortens three or more in a row to `a to c`."""
    words = []
    for first, last in consecutive(values):
        if last - first >= 2:
            words.append(f"{name(first)} to {name(last)}")
        else:
            words += map(name, range(first, last + 1))
    return words


def consecutive(values: Sequence[int]) -> list[tuple[int, int]]:
    """Returns the first and last number of each unbroken sequence among the sorted values."""
    firsts = [value for value in values if value - 1 not in values]
    lasts = [value for value in values if value + 1 not in values]
    return list(zip(firsts, lasts, strict=True))


def ordinal(number: int) -> str:
    suffix = (
        "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    )
    return f"{number}{suffix}"


def nth(place: int) -> str:
    """Writes a place in a list. A negative one counts from the end: `second-to-last`."""
    if place < -1:
        return f"{nth(-place)}-to-last"
    return _NTH.get(place) or ordinal(place)


def times(number: int) -> str:
    return "once" if number == 1 else counted(number, "time")


def counted(number: float, noun: str) -> str:
    """Writes a number with its noun: `1 job`, `1,200 jobs`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def every(amount: str) -> str:
    """Turns `5 minutes` into `every 5 minutes`, and `1 minute` into `every minute`."""
    return f"every {amount.removeprefix('1 ')}"


def duration(length: Duration) -> str:
    """Writes a duration in the largest unit that divides it, such as `90 minutes`."""
    for unit, noun in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")):
        if length and length % unit == 0:
            return counted(length // unit, noun)
    return counted(length / SECOND, "second")
