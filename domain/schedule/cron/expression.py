"""Parses a cron expression: Vixie cron's syntax with Quartz's extensions, if unambiguous."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from domain.schedule.cron.days import Days, read_days
from domain.schedule.cron.fields import bad_cron
from domain.schedule.cron.times import Times, read_times
from domain.schedule.wording.quoting import quote
from domain.schedule.zones import read_zone
from domain.times import DAY, SECOND, Duration

MAX_LENGTH = 1000

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=(.*)", re.IGNORECASE)
_AWS_WRAPPER = re.compile(r"(cron|rate) ?\(", re.IGNORECASE)
# Matches the start of a weekday or year field. Any other sixth or seventh word is trailing text.
_WEEKDAY_OR_YEAR = re.compile(r"[\d*?]|[LHR]\b|SUN|MON|TUE|WED|THU|FRI|SAT", re.IGNORECASE)
_NUMERIC_WEEKDAY = re.compile(r"(^|[,-])\d")


class Cron(NamedTuple):
    """A parsed expression. It fires at each of `times` on each of `days`."""

    times: Times
    days: Days

    @property
    def spacing(self) -> Duration:
        """The average gap between its times."""
        return max(round(365 * DAY / (self.days.per_year * self.times.per_day)), SECOND)

    def between(self, first: int, last: int) -> Iterator[tuple[int, Times]]:
        """Yields each matching day from `first` to `last`, with its times."""
        return zip(self.days.between(first, last), repeat(self.times))


def read_cron(text: str) -> tuple[str, str | None]:
    """Validates an expression, and returns its canonical form and the zone of its `TZ=` prefix."""
    if len(text) > MAX_LENGTH:
        raise bad_cron(f"is {len(text):,} characters long; the limit is {MAX_LENGTH:,}")
    words = text.split()
    zone = None
    if words and (prefix := _ZONE_PREFIX.fullmatch(words[0])):
        zone = read_zone(prefix[1], "schedule.cron")
        del words[0]
    _refuse_other_dialects(words)
    _refuse_trailing_text(words)
    written = " ".join(words)
    expression = written.lower() if written.startswith("@") else written.upper()
    if not parse_cron(expression).days.per_year:
        raise bad_cron(
            f"{quote(written)} never fires, since no date matches it; "
            "check the day against the month, or write 'L' for a month's last day"
        )
    return expression, zone


@lru_cache(maxsize=16384)
def parse_cron(expression: str) -> Cron:
    """Parses an expression that is in the canonical form that `read_cron` returns."""
    fields = _MACROS.get(expression, expression).split()
    if not 5 <= len(fields) <= 7:
        raise bad_cron(
            f"{quote(expression)} needs 5, 6 or 7 fields, not {len(fields)}; write minute, hour, "
            "day of month, month and weekday, as in '0 9 * * MON-FRI'"
        )
    has_seconds = len(fields) > 5
    second, minute, hour, day, month, weekday, year = (
        [*fields, "*"][:7] if has_seconds else ["0", *fields, "*"]
    )
    if "?" in second + minute + hour + month + year:
        raise bad_cron(
            "'?' belongs only in the day-of-month and weekday fields; write '*'. Six fields start "
            "with seconds, so for an AWS expression, which ends with the year, put '0 ' in front"
        )
    if has_seconds and day == "?" and _NUMERIC_WEEKDAY.search(weekday):
        raise bad_cron(
            f"the weekday {quote(weekday)} could be read two ways, since Quartz counts Sunday "
            "as 1 and Spring as 0; write names, such as 'MON-FRI' or 'FRI#3'"
        )
    day, weekday = ("*" if field == "?" else field for field in (day, weekday))
    return Cron(read_times(second, minute, hour), read_days(day, month, weekday, year))


def _refuse_other_dialects(words: list[str]) -> None:
    if wrapper := _AWS_WRAPPER.match(" ".join(words)):
        if wrapper[1].lower() == "rate":
            raise bad_cron("'rate(…)' is AWS syntax; use every_seconds for a fixed rate")
        raise bad_cron(
            "'cron(…)' is AWS syntax; write the fields alone with '0 ' in front for the seconds, "
            "as in '0 0 12 * * ? *'"
        )
    macro = words[0].lower() if words else ""
    if macro == "@every":
        raise bad_cron("'@every' is not supported; use every_seconds for a fixed rate")
    if macro == "@reboot":
        raise bad_cron("'@reboot' has no meaning in a cluster; use delay_seconds to run once")
    if macro.startswith("@") and macro not in _MACROS:
        raise bad_cron(f"{quote(words[0])} is not a macro; write one of {', '.join(_MACROS)}")


def _refuse_trailing_text(words: list[str]) -> None:
    """Raises Invalid if a command or a comment follows the fields, as in a crontab's line."""
    min_fields, max_fields = (1, 1) if words and words[0].startswith("@") else (5, 7)
    for index in range(min_fields, len(words)):
        if index == max_fields or not _WEEKDAY_OR_YEAR.match(words[index]):
            raise bad_cron(
                f"{quote(' '.join(words[index:]))} is text after the schedule; "
                "remove it, and say what to run in the job's target"
            )
