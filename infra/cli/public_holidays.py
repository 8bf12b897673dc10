"""Looks up public holidays in the `holidays` package, for `tickwell calendars set`."""

import re
import warnings
from datetime import date

import click

_YEARS = re.compile(r"([0-9]{4})(?:-([0-9]{4}))?")


class Years(click.ParamType[range]):
    """One year, or a range of years that includes both ends."""

    name = "years"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> range:
        found = _YEARS.fullmatch(value.strip())
        years = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not years or years.start < 1970:
            self.fail(f"{value!r} is not a year or a range of years; write one like 2027-2036")
        return years


def public_holidays(place: str, years: range) -> list[date]:
    """Returns the holidays of a country (`US`), a part of one (`DE-BY`) or a market (`NYSE`).

    Raises a usage error unless the package knows all of them for each of the years.
    """
    # The import is slow, and no other command needs it.
    import holidays

    code, _, part = place.partition("-")
    code = code.upper()
    known = holidays.list_supported_financial() | holidays.list_supported_countries()
    if code not in known:
        raise _usage_error(f"{place!r} is not known; write a code like US, DE-BY or NYSE")
    parts = {name.upper(): name for name in known[code]}
    if part and part.upper() not in parts:
        choices = ", ".join(known[code]) or "none"
        raise _usage_error(f"{code} has no part {part!r}; its parts are: {choices}")
    # The package only warns when it lacks some of a year's holidays, such as lunar ones.
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        try:
            days = holidays.country_holidays(code, parts.get(part.upper()), years)
        except UserWarning as warning:
            raise _usage_error(f"{place}: {warning} Narrow --years.") from None
    if missing := set(years) - {day.year for day in days}:
        raise _usage_error(f"no holidays of {place} are known for {min(missing)}; narrow --years")
    return sorted(days)


def _usage_error(message: str) -> click.BadParameter:
    return click.BadParameter(message, param_hint="--holidays")
