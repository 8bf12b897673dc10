"""Calendars, as people read them."""

from collections.abc import Sequence
from itertools import groupby

from infra.cli import terminal
from tickwell_client import Calendar


def print_calendars(calendars: Sequence[Calendar]) -> None:
    rows = (
        (each.name, ",".join(each.closed_weekdays) or "-", _describe_dates(each) or "-")
        for each in calendars
    )
    terminal.table(("NAME", "CLOSED WEEKDAYS", "CLOSED DATES"), rows)


def print_calendar(calendar: Calendar) -> None:
    """Prints every closed date, with a line for each year."""
    by_year = groupby(calendar.closed_dates, lambda text: text[:4])
    terminal.details(
        {
            "Calendar": calendar.name,
            "Closed weekdays": ", ".join(calendar.closed_weekdays) or "none",
            **{f"Closed in {year}": " ".join(dates) for year, dates in by_year},
        }
    )


def describe_days(calendar: Calendar) -> str:
    weekdays, dates = ", ".join(calendar.closed_weekdays), _describe_dates(calendar)
    return f"closed on {weekdays or 'no weekday'} and on {dates or 'no date'}"


def _describe_dates(calendar: Calendar) -> str:
    dates = calendar.closed_dates
    if len(dates) <= 2:
        return ", ".join(dates)
    noun = "dates or ranges" if any("/" in text for text in dates) else "dates"
    return f"{len(dates):,} {noun} from {dates[0][:10]} to {dates[-1][-10:]}"
