"""Expands one field of a cron expression into the numbers that it stands for."""

import re
from dataclasses import dataclass

from domain.errors import Invalid
from domain.schedule.wording.quoting import quote

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_HASHED = re.compile(r"[HR]\b")


def bad_cron(message: str) -> Invalid:
    """Returns the error to raise for a mistake in `schedule.cron`."""
    return Invalid("schedule.cron", message)


def items(text: str) -> list[str]:
    """Returns the distinct items of a comma-separated list."""
    return list(dict.fromkeys(text.split(",")))


@dataclass(frozen=True)
class Field:
    """The range and the names that one field allows. `examples` are quoted in its errors."""

    name: str
    low: int
    high: int
    examples: str
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        # There are seven weekdays and not eight, since both 0 and 7 are Sunday.
        return len(self.names) or self.high - self.low + 1

    def values(self, text: str) -> tuple[int, ...]:
        """Returns the sorted values of a list of numbers, names, ranges and steps."""
        return tuple(sorted({value for item in items(text) for value in self.expand(item)}))

    def expand(self, item: str) -> list[int]:
        """Returns the values of one item of a list, such as `9-17/2`."""
        if _HASHED.match(item):
            raise bad_cron(
                f"{quote(item)} in the {self.name} field asks for a hashed or random value; "
                "write a number, and set jitter_seconds to spread jobs out"
            )
        parts = _ITEM.fullmatch(item)
        if not parts:
            raise self._malformed(item)
        first, last = self._ends(parts)
        steps = range(first, last + 1, self._step(parts))
        low, size = self.low, self.size
        return [(value - low) % size + low for value in steps]

    def value(self, word: str) -> int:
        """Parses one number or name, such as `5` or `FRI`."""
        if word.isascii() and word.isdigit():
            if not self.low <= int(word) <= self.high:
                raise bad_cron(
                    f"{self.name} {quote(word)} is out of range; write {self.low} to {self.high}"
                )
            return int(word)
        for value, name in enumerate(self.names, self.low):
            if word.title() in (name, name[:3]):
                return value
        raise self._malformed(word)

    def _ends(self, parts: re.Match[str]) -> tuple[int, int]:
        """Returns an item's first and last value. The last exceeds `high` if the range wraps."""
        if not parts["first"]:
            return self.low, self.high
        first = self.value(parts["first"])
        if parts["last"]:
            last = self.value(parts["last"])
            if last < first and self is YEAR:
                raise bad_cron(f"the years {quote(parts[0])} run backwards; write {last}-{first}")
            return first, last if first <= last else last + self.size
        if parts["step"] and self is WEEKDAY:
            raise bad_cron(
                f"the weekday step {quote(parts[0])} may or may not reach Sunday; "
                "give it a range, such as 'MON-FRI/2'"
            )
        return first, self.high if parts["step"] else first

    def _step(self, parts: re.Match[str]) -> int:
        step = int(parts["step"] or 1)
        if not 1 <= step <= self.size:
            raise bad_cron(
                f"the step in {quote(parts[0])} does not fit the {self.name} field; "
                f"write 1 to {self.size}, or use every_seconds for a fixed rate"
            )
        return step

    def _malformed(self, item: str) -> Invalid:
        return bad_cron(
            f"{quote(item)} cannot be read in the {self.name} field; write, say, {self.examples}"
        )


SECONDS = Field("second", 0, 59, "*, 30, 0,30 or */10")
MINUTES = Field("minute", 0, 59, "*, 30, 10-20 or */5")
HOURS = Field("hour", 0, 23, "*, 9, 9-17 or */2")
MONTH_DAY = Field("day-of-month", 1, 31, "*, 15, 1-7, L, L-3, LW or 15W")
MONTH = Field("month", 1, 12, "*, 6, JAN-MAR or */3", MONTH_NAMES)
WEEKDAY = Field("weekday", 0, 7, "*, MON, MON-FRI, FRIL or MON#2", WEEKDAY_NAMES)
YEAR = Field("year", 1970, 2099, "*, 2030 or 2030-2035")
