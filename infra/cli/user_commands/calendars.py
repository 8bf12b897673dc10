"""`tickwell calendars`."""

from contextlib import suppress

import click

from infra.cli import terminal
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.node import with_client
from infra.cli.public_holidays import Years, public_holidays
from infra.cli.views.calendar_views import describe_days, print_calendar, print_calendars
from tickwell_client import Client, NotFound


@click.group()
def calendars() -> None:
    """Keep the days on which a business is closed, for the jobs that name a calendar.

    \b
      tickwell calendars set office --closed-weekdays SAT,SUN --holidays US --years 2027-2036
      tickwell jobs edit payroll --calendar office --on-closed-day previous
    """


@calendars.command("set")
@click.argument("name")
@click.option("--closed-weekdays", metavar="DAYS", help="Such as SAT,SUN, or '' for none.")
@click.option(
    "--closed-dates",
    multiple=True,
    metavar="DATES",
    help="Such as 2027-12-24,2027-12-27/2027-12-31, or '' for none. Repeatable.",
)
@click.option(
    "--holidays",
    multiple=True,
    metavar="PLACE",
    help="Close the holidays of a country, a part of one or a market: US, DE-BY, NYSE. Repeatable.",
)
@click.option("--years", type=Years(), help="The years of --holidays, such as 2027-2036.")
@dry_run_option
@json_option
@with_client
def set_calendar(
    client: Client,
    name: str,
    closed_weekdays: str | None,
    closed_dates: tuple[str, ...],
    holidays: tuple[str, ...],
    years: range | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Create or change a calendar.

    --closed-dates and --holidays together replace all of its dates, and --closed-weekdays its
    weekdays. What you leave out stays as it is.

    \b
      tickwell calendars set office --closed-weekdays SAT,SUN --holidays US --years 2027-2036
      tickwell calendars set office --holidays DE-BY --years 2027 --closed-dates 2027-12-24
    """
    if bool(holidays) != bool(years):
        raise click.UsageError("Give --holidays and --years together, such as US and 2027-2036.")
    weekdays, dates = _items(closed_weekdays or ""), _items(",".join(closed_dates))
    if years:
        dates += {str(day) for place in holidays for day in public_holidays(place, years)}
    with suppress(NotFound):
        stored = client.get_calendar(name)
        weekdays = stored.closed_weekdays if closed_weekdays is None else weekdays
        dates = dates if closed_dates or holidays else stored.closed_dates
    calendar = client.put_calendar(
        name, closed_weekdays=weekdays, closed_dates=dates, dry_run=dry_run
    )
    if as_json:
        terminal.print_json(calendar)
    else:
        terminal.say(f"{'Would save' if dry_run else 'Saved'} {name}: {describe_days(calendar)}.")


@calendars.command("list")
@json_option
@with_client
def list_calendars(client: Client, as_json: bool) -> None:
    """List the calendars.

    \b
      tickwell calendars list
    """
    found = list(client.list_calendars())
    if as_json:
        terminal.print_json(found)
    elif found:
        print_calendars(found)
    else:
        terminal.note(f"No calendars found for tenant {client.tenant}.")


@calendars.command()
@click.argument("name")
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a calendar, with all of its dates.

    \b
      tickwell calendars show office
    """
    (terminal.print_json if as_json else print_calendar)(client.get_calendar(name))


@calendars.command()
@click.argument("name")
@dry_run_option
@json_option
@with_client
def delete(client: Client, name: str, dry_run: bool, as_json: bool) -> None:
    """Delete a calendar that no job names.

    \b
      tickwell calendars delete office
    """
    # The API deletes what is not there, which would hide a mistyped name.
    calendar = client.get_calendar(name)
    client.delete_calendar(name, dry_run=dry_run)
    if as_json:
        terminal.print_json(calendar)
    else:
        terminal.say(f"{'Would delete' if dry_run else 'Deleted'} {name}.")


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()
