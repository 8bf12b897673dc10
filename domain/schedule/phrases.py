"""Lists, ranges and amounts in English."""

from collections.abc import Callable, Iterable, Sequence

from domain.times import DAY, HOUR, MINUTE, SECOND, Duration


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def ranges(values: Sequence[int], name: Callable[[int], str] = str) -> list[str]:
    """Sorted values by name, with three or more in a row as `a to c`."""
    words = []
    for first, last in consecutive(values):
        if last - first >= 2:
            words.append(f"{name(first)} to {name(last)}")
        else:
            words += map(name, range(first, last + 1))
    return words


def consecutive(values: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each unbroken sequence among sorted values."""
    firsts = [value for value in values if value - 1 not in values]
    lasts = [value for value in values if value + 1 not in values]
    return list(zip(firsts, lasts, strict=True))


def ordinal(number: int) -> str:
    suffix = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def counted(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def every(amount: str) -> str:
    """`every 5 minutes`, but `every minute`."""
    return f"every {amount.removeprefix('1 ')}"


def duration(length: Duration) -> str:
    """In the largest unit that divides it."""
    for unit, noun in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")):
        if length and length % unit == 0:
            return counted(length // unit, noun)
    return counted(length / SECOND, "second")
